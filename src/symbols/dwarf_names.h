/* The full names of the functions that DWARF describes. */
#pragma once

#include <elfutils/libdw.h>

#include "symbols/names.h"
#include "util/table.h"

/* Set `names` and zero the rest. */
struct dwarf_namer {
    struct names *names;
    struct table known;  /* from a symbol's or a declaration's place in memory to its name */
    struct table scopes; /* from a unit to its namespaces, types and functions */
    size_t scope_count;
};

/* Returns the name of a subprogram or an inlined subroutine as an offset into the names, or 0. */
uint32_t dwarf_namer_name(struct dwarf_namer *namer, Dwarf_Die *function);
void dwarf_namer_clear(struct dwarf_namer *namer);
