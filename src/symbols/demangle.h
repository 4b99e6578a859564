/* Turns a linker's symbol into the name that its programmer wrote. */
#pragma once

#include <stddef.h>

/* Longer names are cut, and end in "...". */
#define DEMANGLED_SIZE 1024

/* Demangles C++ and Rust, and leaves out the parameter list, the symbol version, the Rust hash and
 * clone suffixes. What cannot be demangled stays as it is. Returns `name`. */
const char *demangle(const char *symbol, char name[DEMANGLED_SIZE]);

/* The length of what is left of `symbol` without its version, and without the suffixes that
 * compilers give to parts and copies of a function, such as .cold and .isra.0. */
size_t symbol_stem_length(const char *symbol);

/* From now on, a symbol that crashes the demangler or keeps it busy only stays mangled. Takes over
 * SIGSEGV and SIGVTALRM, so it is for a process with one thread and one job. */
void demangle_survive_faults(void);
