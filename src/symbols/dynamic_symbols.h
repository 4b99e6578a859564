/* The symbol table that the loader uses, found as the loader finds it: with no section headers. */
#pragma once

#include <stdbool.h>

#include "symbols/elf_file.h"

struct dynamic_symbols {
    Elf_Data *symbols;
    Elf_Data *strings;
    Elf_Data *versions; /* may be NULL */
};

/* The results belong to the file. */
bool dynamic_symbols_find(const struct elf_file *file, struct dynamic_symbols *found);

/* Finds the loaded segment whose bytes in the file hold `address`. */
bool elf_file_segment_at(const struct elf_file *file, uint64_t address, GElf_Phdr *segment);
