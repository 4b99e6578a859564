/* Brings names that another tool demangled to the spelling of stackd's own frames. */
#pragma once

/* Cuts off, in place, a parameter list, a symbol version and a Rust hash. */
void symbol_name_shorten(char *name);
