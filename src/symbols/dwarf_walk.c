#include "symbols/dwarf_walk.h"

#include <dwarf.h>

struct walk {
    const struct object *object;
    void (*visit)(void *data, Dwarf_Die *function);
    void *data;
};

bool dwarf_tag_is_scope(int tag) {
    return tag == DW_TAG_namespace || tag == DW_TAG_class_type || tag == DW_TAG_structure_type ||
           tag == DW_TAG_union_type || tag == DW_TAG_module;
}

bool dwarf_next_code_unit(Dwarf *dwarf, Dwarf_CU **cursor, Dwarf_Die *unit) {
    uint8_t type;
    while (dwarf_get_units(dwarf, *cursor, cursor, NULL, &type, unit, NULL) == 0)
        if (type == DW_UT_compile || type == DW_UT_skeleton)
            return true;
    return false;
}

bool dwarf_next_code_range(const struct object *object, Dwarf_Die *die, struct code_range *range) {
    Dwarf_Addr start;
    Dwarf_Addr end;
    while ((range->position = dwarf_ranges(die, range->position, &range->base, &start, &end)) > 0) {
        /* Linkers move dropped code to address 0 or 1, which can be inside a code segment. */
        if (start <= 1 || !object_holds_code(object, start, end))
            continue;
        range->start = (uint32_t)(start - object->code_base);
        range->end = (uint32_t)(end - object->code_base);
        return true;
    }
    return false;
}

/* GCC puts the code of a lambda inside its type, inside the function that defines it. */
static void walk_children(const struct walk *walk, Dwarf_Die *parent, int depth) {
    if (depth > DWARF_MAX_DEPTH)
        return;
    DIE_FOREACH (child, parent) {
        int tag = dwarf_tag(&child);
        if (tag == DW_TAG_subprogram &&
            dwarf_next_code_range(walk->object, &child, &(struct code_range){0}))
            walk->visit(walk->data, &child);
        if (tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block || dwarf_tag_is_scope(tag))
            walk_children(walk, &child, depth + 1);
    }
}

void dwarf_visit_functions(const struct object *object, Dwarf_Die *unit,
                           void (*visit)(void *data, Dwarf_Die *function), void *data) {
    walk_children(&(struct walk){object, visit, data}, unit, 0);
}
