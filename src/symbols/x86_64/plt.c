#include "symbols/plt.h"

#include "util/compare.h"
#include "util/text.h"

enum {
    JUMP_SIZE = 6,
    SHORT_STUB_SIZE = 8,
    STUB_SIZE = 16,
};

/* A word of the global offset table, and the function whose address the loader puts there. */
struct slot {
    uint64_t address;
    const char *name;
};

typedef VECTOR(struct slot) slot_vector;

static int compare_slots(const void *left, const void *right) {
    const struct slot *a = left;
    const struct slot *b = right;
    return COMPARE(a->address, b->address);
}

static const char *target_name(Elf *elf, Elf_Scn *table, const GElf_Rela *relocation,
                               const symbol_vector *functions) {
    uint64_t type = GELF_R_TYPE(relocation->r_info);
    if (type == R_X86_64_IRELATIVE) {
        uint64_t address = (uint64_t)relocation->r_addend;
        const struct symbol *chooser = symtab_at_or_after(functions, address);
        return chooser && chooser->address == address ? chooser->name : NULL;
    }
    GElf_Shdr header;
    GElf_Sym symbol;
    if ((type != R_X86_64_JUMP_SLOT && type != R_X86_64_GLOB_DAT) ||
        !gelf_getshdr(table, &header) ||
        !gelf_getsym(elf_getdata(table, NULL), (int)GELF_R_SYM(relocation->r_info), &symbol))
        return NULL;
    return elf_strptr(elf, header.sh_link, symbol.st_name);
}

static void read_slots(Elf *elf, const symbol_vector *functions, slot_vector *slots) {
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        if (!gelf_getshdr(section, &header) || header.sh_type != SHT_RELA ||
            !(header.sh_flags & SHF_ALLOC))
            continue;
        Elf_Data *data = elf_getdata(section, NULL);
        Elf_Scn *table = elf_getscn(elf, header.sh_link);
        GElf_Rela relocation;
        for (int i = 0; slots->count < SYMTAB_MAX_SYMBOLS && gelf_getrela(data, i, &relocation);
             i++) {
            const char *name = target_name(elf, table, &relocation, functions);
            if (name && name[0])
                VECTOR_PUSH(slots, (struct slot){relocation.r_offset, name});
        }
    }
    if (slots->count > 0)
        qsort(slots->items, slots->count, sizeof(struct slot), compare_slots);
}

/* Finds the stub's `jmp *slot(%rip)`. Before it may come endbr64, mold's `mov $n, %r11d`, and a
 * bnd prefix. */
static bool decode_stub(const uint8_t *code, size_t size, uint64_t address, uint64_t *slot) {
    size_t at = memcmp(code, "\xf3\x0f\x1e\xfa", 4) == 0 ? 4 : 0;
    if (code[at] == 0x41 && code[at + 1] == 0xbb)
        at += 6;
    if (at < size && code[at] == 0xf2)
        at++;
    if (at + JUMP_SIZE > size || code[at] != 0xff || code[at + 1] != 0x25)
        return false;
    int32_t distance;
    memcpy(&distance, code + at + 2, sizeof(distance));
    *slot = address + at + JUMP_SIZE + (uint64_t)distance;
    return true;
}

static void read_stubs(const struct elf_file *file, const char *name, const slot_vector *slots,
                       symbol_vector *stubs) {
    GElf_Shdr header;
    Elf_Data *data = elf_file_bytes(file, name);
    if (!data || data->d_size < SHORT_STUB_SIZE || !elf_file_section(file, name, &header))
        return;

    /* Static binaries state no entry size. A short stub is a jump and a two-byte nop. */
    const uint8_t *code = data->d_buf;
    bool is_short = header.sh_entsize == SHORT_STUB_SIZE ||
                    (code[0] == 0xff && memcmp(code + JUMP_SIZE, "\x66\x90", 2) == 0);
    size_t size = is_short ? SHORT_STUB_SIZE : STUB_SIZE;
    for (size_t at = 0; at + size <= data->d_size; at += size) {
        struct slot key;
        if (!decode_stub(code + at, size, header.sh_addr + at, &key.address))
            continue;
        const struct slot *slot =
            bsearch(&key, slots->items, slots->count, sizeof(key), compare_slots);
        if (slot)
            VECTOR_PUSH(
                stubs,
                (struct symbol){.address = header.sh_addr + at, .size = size, .name = slot->name});
    }
}

void plt_read(const struct elf_file *file, const symbol_vector *functions, symbol_vector *stubs) {
    static const char *const sections[] = {".plt", ".plt.sec", ".plt.got", ".iplt"};
    slot_vector slots = {0};
    read_slots(file->elf, functions, &slots);
    for (size_t i = 0; slots.count > 0 && i < COUNT_OF(sections); i++)
        read_stubs(file, sections[i], &slots, stubs);
    VECTOR_CLEAR(&slots);
}
