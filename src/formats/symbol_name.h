/* Brings names that another tool demangled to the spelling of stackd's own frames. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Cuts off, in place, a parameter list, a return type, a symbol version and a Rust hash, and undoes
 * Rust's escapes. */
void symbol_name_shorten(char *name);

/* Walks through a C++, Rust or Go name, and knows which brackets are open. The signs in
 * operator< and -> are no brackets. */
struct name_scanner {
    const char *name;
    size_t at;
    size_t angles;
    size_t others; /* (, [ and { */
};

/* Moves over one character, or over an operator's whole name. Not at the end of the name. */
void name_scanner_step(struct name_scanner *scanner);

static inline bool name_scanner_is_outside(const struct name_scanner *scanner) {
    return scanner->angles == 0 && scanner->others == 0;
}
