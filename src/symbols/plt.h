/* The stubs through which a binary calls functions of others. They have no symbols. */
#pragma once

#include "symbols/symtab.h"

/* Appends a symbol for each stub, named as the function that it leads to. `functions`, sorted,
 * names those that the binary chooses among its own at load time. */
void plt_read(const struct elf_file *file, const symbol_vector *functions, symbol_vector *stubs);
