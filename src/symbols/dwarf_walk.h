/* Finds the functions that have code among a binary's DWARF entries. */
#pragma once

#include "symbols/object.h"

/* Entries nested deeper than this are not read. */
#define DWARF_MAX_DEPTH 256

/* Declares `child` as each child of `parent` in turn. */
#define DIE_FOREACH(child, parent)                                                                 \
    for (Dwarf_Die child, *more_ = dwarf_child(parent, &(child)) == 0 ? &(child) : NULL; more_;    \
         more_ = dwarf_siblingof(&(child), &(child)) == 0 ? more_ : NULL)

/* Whether entries with this tag lend their name to those inside them. */
bool dwarf_tag_is_scope(int tag);

/* Moves to the next compilation unit, starting from a `*cursor` of NULL. */
bool dwarf_next_code_unit(Dwarf *dwarf, Dwarf_CU **cursor, Dwarf_Die *unit);

/* Calls `visit` for each subprogram of `unit` that has code, nested ones included. */
void dwarf_visit_functions(const struct object *object, Dwarf_Die *unit,
                           void (*visit)(void *data, Dwarf_Die *function), void *data);

/* The ranges of an entry's code, as distances from the object's code_base. */
struct code_range {
    uint32_t start;
    uint32_t end;
    ptrdiff_t position;
    Dwarf_Addr base;
};

/* Moves a zeroed `range` to the first range, then on. Passes over code that the linker dropped. */
bool dwarf_next_code_range(const struct object *object, Dwarf_Die *die, struct code_range *range);
