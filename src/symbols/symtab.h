/* The code symbols of ELF symbol tables, as the linker wrote them. */
#pragma once

#include <stdbool.h>

#include "symbols/elf_file.h"
#include "util/vector.h"

/* Further symbols are left out. */
#define SYMTAB_MAX_SYMBOLS (8 << 20)

struct symbol {
    uint64_t address;
    uint64_t size;        /* 0 if unstated, as is common in assembly */
    uint64_t section_end; /* an address */
    const char *name;     /* belongs to the file */
    bool local;
    bool obsolete;   /* a version that only old programs link to */
    bool neighbours; /* its table also lists the functions around it */
};

typedef VECTOR(struct symbol) symbol_vector;

/* Appends those of .symtab and .dynsym, or with no sections those of the dynamic segment. `file`
 * may be NULL. */
void symtab_read(const struct elf_file *file, symbol_vector *symbols);

/* Sorts by address, and of each function's aliases keeps the one that a programmer would write. */
void symtab_merge_aliases(symbol_vector *symbols);

/* The first of the sorted `symbols` at or after `address`, or NULL. */
const struct symbol *symtab_at_or_after(const symbol_vector *symbols, uint64_t address);
