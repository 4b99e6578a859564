#include "symbols/dynamic_symbols.h"

#include "symbols/symtab.h"

enum {
    MAX_PROGRAM_HEADERS = 256
};

struct dynamic_tags {
    uint64_t symbols;
    uint64_t strings;
    uint64_t strings_size;
    uint64_t versions;
    uint64_t hash;
    uint64_t gnu_hash;
};

bool elf_file_segment_at(const struct elf_file *file, uint64_t address, GElf_Phdr *segment) {
    for (int i = 0; i < MAX_PROGRAM_HEADERS && gelf_getphdr(file->elf, i, segment); i++)
        if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
            return true;
    return false;
}

/* No more than the segment has. */
static Elf_Data *data_at(const struct elf_file *file, uint64_t address, uint64_t size,
                         Elf_Type type) {
    GElf_Phdr segment;
    if (!address || !elf_file_segment_at(file, address, &segment))
        return NULL;
    uint64_t into = address - segment.p_vaddr;
    uint64_t left = segment.p_filesz - into;
    return elf_getdata_rawchunk(file->elf, (int64_t)(segment.p_offset + into),
                                size < left ? size : left, type);
}

static struct dynamic_tags read_tags(const struct elf_file *file) {
    Elf_Data *entries = NULL;
    GElf_Phdr segment;
    for (int i = 0; !entries && i < MAX_PROGRAM_HEADERS && gelf_getphdr(file->elf, i, &segment);
         i++)
        if (segment.p_type == PT_DYNAMIC)
            entries = data_at(file, segment.p_vaddr, segment.p_filesz, ELF_T_DYN);

    struct dynamic_tags tags = {0};
    GElf_Dyn entry;
    for (int i = 0; gelf_getdyn(entries, i, &entry) && entry.d_tag != DT_NULL; i++) {
        uint64_t *tag = entry.d_tag == DT_SYMTAB     ? &tags.symbols
                        : entry.d_tag == DT_STRTAB   ? &tags.strings
                        : entry.d_tag == DT_STRSZ    ? &tags.strings_size
                        : entry.d_tag == DT_VERSYM   ? &tags.versions
                        : entry.d_tag == DT_HASH     ? &tags.hash
                        : entry.d_tag == DT_GNU_HASH ? &tags.gnu_hash
                                                     : NULL;
        if (tag)
            *tag = entry.d_un.d_val;
    }
    return tags;
}

/* The table is a header, a filter, the first symbol of each bucket, and a word for each hashed
 * symbol, which is odd at the end of a bucket. The last bucket ends with the last symbol. */
static uint64_t count_by_gnu_hash(const struct elf_file *file, uint64_t address) {
    enum {
        BUCKET_COUNT,
        FIRST_HASHED,
        FILTER_SIZE,
        HEADER_WORDS = 4
    };
    Elf_Data *data = data_at(file, address, UINT64_MAX, ELF_T_WORD);
    uint64_t size = data ? data->d_size / sizeof(uint32_t) : 0;
    if (size < HEADER_WORDS)
        return 0;
    const uint32_t *words = data->d_buf;
    uint64_t filter_words = gelf_getclass(file->elf) == ELFCLASS64 ? 2 : 1;
    uint64_t buckets = HEADER_WORDS + words[FILTER_SIZE] * filter_words;
    uint64_t chains = buckets + words[BUCKET_COUNT];
    uint64_t last = 0;
    for (uint64_t at = buckets; at < chains && at < size; at++)
        last = words[at] > last ? words[at] : last;
    if (last < words[FIRST_HASHED])
        return 0;
    for (uint64_t at = chains + last - words[FIRST_HASHED]; at < size; at++, last++)
        if (words[at] & 1)
            return last + 1;
    return 0;
}

/* Only the hash tables tell. */
static uint64_t count_symbols(const struct elf_file *file, const struct dynamic_tags *tags) {
    Elf_Data *header = data_at(file, tags->hash, 2 * sizeof(uint32_t), ELF_T_WORD);
    if (header && header->d_size == 2 * sizeof(uint32_t))
        return ((const uint32_t *)header->d_buf)[1];
    return count_by_gnu_hash(file, tags->gnu_hash);
}

bool dynamic_symbols_find(const struct elf_file *file, struct dynamic_symbols *found) {
    struct dynamic_tags tags = read_tags(file);
    uint64_t count = count_symbols(file, &tags);
    if (count == 0 || count > SYMTAB_MAX_SYMBOLS)
        return false;
    *found = (struct dynamic_symbols){
        .symbols = data_at(file, tags.symbols, gelf_fsize(file->elf, ELF_T_SYM, count, EV_CURRENT),
                           ELF_T_SYM),
        .strings = data_at(file, tags.strings, tags.strings_size, ELF_T_BYTE),
        .versions = data_at(file, tags.versions, count * sizeof(GElf_Versym), ELF_T_HALF),
    };
    return found->symbols && found->strings;
}
