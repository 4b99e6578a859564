#include "unwind/gaps.h"

#define MAX_BYTES (8U << 20)

/* Old linkers put constants and tables in the executable segment; only sections tell them apart. */
static struct spans find_code(const struct image *image) {
    struct spans code = {0};
    for (Elf_Scn *section = NULL; (section = elf_nextscn(image->elf, section));) {
        GElf_Shdr header;
        if (gelf_getshdr(section, &header) && (header.sh_flags & SHF_EXECINSTR) &&
            image_is_code(image, header.sh_addr, header.sh_addr + header.sh_size))
            spans_add(&code, header.sh_addr, header.sh_addr + header.sh_size, 0);
    }
    bool has_sections = code.count > 0;
    for (size_t i = 0; i < image->segment_count && !has_sections; i++) {
        if (image->segments[i].executable)
            spans_add(&code, image->segments[i].start, image->segments[i].end, 0);
    }
    spans_sort(&code);
    return code;
}

struct spans gaps_find(const struct table_builder *builder) {
    CLEANUP(spans_clear) struct spans code = find_code(&builder->image);
    const struct spans *rows = &builder->rows;
    struct spans gaps = {0};
    VECTOR_FOREACH (range, &code) {
        uint64_t at = range->start;
        for (size_t i = spans_before(rows, at);
             i < rows->count && rows->items[i].start < span_end(range); i++) {
            if (rows->items[i].value == RULE_UNKNOWN)
                continue;
            spans_add(&gaps, at, rows->items[i].start, 0);
            at = span_end(&rows->items[i]);
        }
        spans_add(&gaps, at, span_end(range), 0);
    }
    return gaps;
}

struct gap_byte *gaps_at(const struct gaps *gaps, uint64_t address) {
    const struct span *range = spans_find(&gaps->ranges, address);
    return range ? &gaps->bytes[range->value + (address - range->start)] : NULL;
}

static void mark_function(struct gaps *gaps, uint64_t start, uint64_t size) {
    struct gap_byte *first = gaps_at(gaps, start);
    if (!first)
        return;
    first->is_start = true;
    first->has_end |= size > 0;
    struct gap_byte *beyond = size > 0 ? gaps_at(gaps, start + size) : NULL;
    if (beyond)
        beyond->is_end = true;
}

static void mark_symbols_of(struct gaps *gaps, Elf *elf, const char *section_name) {
    GElf_Shdr header;
    Elf_Scn *section = image_find_section(elf, section_name, &header);
    Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
    GElf_Sym symbol;
    for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
        if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx == SHN_UNDEF ||
            !gaps_at(gaps, symbol.st_value))
            continue;
        /* The cold part of a function has a symbol, but runs in the frame of the hot part. */
        const char *name = elf_strptr(elf, header.sh_link, symbol.st_name);
        if (name && !memmem(name, strnlen(name, 4096), ".cold", 5))
            mark_function(gaps, symbol.st_value, symbol.st_size);
    }
}

void gaps_init(struct gaps *gaps, struct spans *ranges, const struct table_builder *builder,
               Elf *debug) {
    *gaps = (struct gaps){0};
    uint32_t total = 0;
    VECTOR_FOREACH (range, ranges) {
        if (range->size > MAX_BYTES - total)
            continue;
        spans_add(&gaps->ranges, range->start, span_end(range), total);
        total += range->size;
    }
    spans_clear(ranges);
    gaps->bytes = xcalloc(total, sizeof(*gaps->bytes));

    VECTOR_FOREACH (function, &builder->functions)
        mark_function(gaps, function->start, function->size);
    mark_symbols_of(gaps, builder->image.elf, ".dynsym");
    mark_symbols_of(gaps, builder->image.elf, ".symtab");
    mark_symbols_of(gaps, debug, ".symtab");
}

void gaps_clear(struct gaps *gaps) {
    spans_clear(&gaps->ranges);
    free(TAKE(gaps->bytes));
}
