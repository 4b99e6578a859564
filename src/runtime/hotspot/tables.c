/* Finds gHotSpotVMStructs and its kin among libjvm.so's dynamic symbols, and loads them. */
#include "runtime/hotspot/jvm.h"

#include <elf.h>

#include "util/alloc.h"
#include "util/text.h"

enum {
    MAX_SEGMENTS = 32,
    MAX_DYNAMIC_ENTRIES = 256,
    MAX_STRING_BYTES = 8 << 20,
    MAX_SYMBOLS = 1 << 17,
    SYMBOLS_PER_READ = 128,
    MAX_TABLE_ROWS = 8192,
    MAX_NAME = 128,
};

#define EXPORT_PREFIX "gHotSpotVM"

struct dynamic_symbols {
    uint64_t symbols;
    uint64_t strings;
    uint64_t string_bytes;
};

static uint64_t find_dynamic_section(const struct jvm *jvm, uint64_t base) {
    Elf64_Ehdr header;
    if (!jvm_read(jvm, base, &header, sizeof(header)) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
        return 0;
    for (size_t i = 0; i < header.e_phnum && i < MAX_SEGMENTS; i++) {
        Elf64_Phdr segment;
        jvm_read(jvm, base + header.e_phoff + i * sizeof(segment), &segment, sizeof(segment));
        if (segment.p_type == PT_DYNAMIC)
            return base + segment.p_vaddr;
    }
    return 0;
}

static struct dynamic_symbols find_symbols(const struct jvm *jvm, uint64_t base) {
    struct dynamic_symbols found = {0};
    uint64_t section = find_dynamic_section(jvm, base);
    Elf64_Dyn entry = {.d_tag = DT_NEEDED};
    for (size_t i = 0; section && i < MAX_DYNAMIC_ENTRIES && entry.d_tag != DT_NULL; i++) {
        jvm_read(jvm, section + i * sizeof(entry), &entry, sizeof(entry));
        /* glibc relocates these in place, and musl does not. */
        uint64_t address = entry.d_un.d_ptr + (entry.d_un.d_ptr < base ? base : 0);
        if (entry.d_tag == DT_SYMTAB)
            found.symbols = address;
        else if (entry.d_tag == DT_STRTAB)
            found.strings = address;
        else if (entry.d_tag == DT_STRSZ)
            found.string_bytes = entry.d_un.d_val;
    }
    return found;
}

/* Defines each exported variable, without its prefix, as what it holds. Nothing says where the
 * symbols end, so this stops at the first whose name cannot be one. */
static void load_exports(struct jvm *jvm, uint64_t base) {
    struct dynamic_symbols table = find_symbols(jvm, base);
    if (table.string_bytes == 0 || table.string_bytes > MAX_STRING_BYTES)
        return;
    CLEANUP(freep) char *strings = xcalloc(table.string_bytes + 1, 1);
    jvm_read(jvm, table.strings, strings, table.string_bytes);

    Elf64_Sym symbols[SYMBOLS_PER_READ];
    for (size_t i = 0, kept = 0; i < MAX_SYMBOLS && kept < MAX_TABLE_ROWS; i++) {
        const Elf64_Sym *symbol = &symbols[i % SYMBOLS_PER_READ];
        if (symbol == symbols)
            jvm_read(jvm, table.symbols + i * sizeof(*symbol), symbols, sizeof(symbols));
        if (symbol->st_name >= table.string_bytes || (i > 0 && symbol->st_info == 0))
            return;
        const char *name = text_after(strings + symbol->st_name, EXPORT_PREFIX);
        if (name && strnlen(name, MAX_NAME) < MAX_NAME && !jvm_find(jvm, name)) {
            jvm_define(jvm, name, jvm_pointer(jvm, base + symbol->st_value), 0);
            kept++;
        }
    }
}

/* The text in one column of a row. The tables end with a row whose first is empty. */
static char *column_text(const struct jvm *jvm, uint64_t row, const char *column,
                         char buffer[MAX_NAME]) {
    return jvm_string(jvm, jvm_pointer(jvm, row + jvm_value(jvm, column)), buffer, MAX_NAME);
}

static bool load_type(struct jvm *jvm, uint64_t row) {
    char name[MAX_NAME];
    if (!*column_text(jvm, row, "TypeEntryTypeNameOffset", name))
        return false;
    jvm_define(jvm, name, 0, jvm_pointer(jvm, row + jvm_value(jvm, "TypeEntrySizeOffset")));
    return true;
}

static bool load_constant(struct jvm *jvm, uint64_t row) {
    char name[MAX_NAME];
    if (!*column_text(jvm, row, "IntConstantEntryNameOffset", name))
        return false;
    uint64_t value = jvm_number(jvm, row + jvm_value(jvm, "IntConstantEntryValueOffset"), 4);
    jvm_define(jvm, name, (uint64_t)(int32_t)value, 0);
    return true;
}

static uint64_t size_of_type(const struct jvm *jvm, const char *type) {
    static const char *const qualifiers[] = {"const ", "volatile "};
    for (size_t i = 0; i < COUNT_OF(qualifiers); i++)
        type = text_after(type, qualifiers[i]) ?: type;
    return jvm_size(jvm, type) ?: sizeof(uint64_t); /* pointers are not listed */
}

static bool load_field(struct jvm *jvm, uint64_t row) {
    char owner[MAX_NAME];
    char field[MAX_NAME];
    char type[MAX_NAME];
    if (!*column_text(jvm, row, "StructEntryTypeNameOffset", owner))
        return false;
    CLEANUP(freep)
    char *name =
        xasprintf("%s::%s", owner, column_text(jvm, row, "StructEntryFieldNameOffset", field));
    bool is_static = jvm_number(jvm, row + jvm_value(jvm, "StructEntryIsStaticOffset"), 4) != 0;
    const char *place = is_static ? "StructEntryAddressOffset" : "StructEntryOffsetOffset";
    jvm_define(jvm, name, jvm_pointer(jvm, row + jvm_value(jvm, place)),
               size_of_type(jvm, column_text(jvm, row, "StructEntryTypeStringOffset", type)));
    return true;
}

static size_t load_rows(struct jvm *jvm, const char *table, const char *stride,
                        bool (*load)(struct jvm *jvm, uint64_t row)) {
    uint64_t first = jvm_value(jvm, table);
    uint64_t step = jvm_value(jvm, stride);
    size_t count = 0;
    while (first && step && count < MAX_TABLE_ROWS && load(jvm, first + count * step))
        count++;
    return count;
}

int jvm_load_tables(struct jvm *jvm, uint64_t base) {
    table_clear(&jvm->entries, free);
    load_exports(jvm, base);
    if (!jvm_find(jvm, "Structs"))
        return -ENOENT;
    if (!load_rows(jvm, "Types", "TypeEntryArrayStride", load_type) ||
        !load_rows(jvm, "Structs", "StructEntryArrayStride", load_field) ||
        !load_rows(jvm, "IntConstants", "IntConstantEntryArrayStride", load_constant))
        return -EAGAIN;
    return 0;
}
