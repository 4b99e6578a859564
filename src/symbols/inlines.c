#include "symbols/inlines.h"

#include <dwarf.h>

#include "symbols/dwarf_names.h"
#include "symbols/dwarf_walk.h"
#include "symbols/source_frame.h"

struct reader {
    const struct object *object;
    struct inlines *inlines;
    struct dwarf_namer namer;
    struct interner chain_numbers;
    struct table seen_functions;
    claim_vector claims;
};

struct position {
    uint32_t chain;
    uint32_t calls;
    int depth;
};

static uint32_t extend_chain(struct reader *reader, uint32_t caller, uint32_t name) {
    struct inline_chain chain = {name, caller};
    uint32_t index = interner_add(&reader->chain_numbers, &chain, sizeof(chain));
    if (index == reader->inlines->chains.count)
        VECTOR_PUSH(&reader->inlines->chains, chain);
    return index + 1;
}

/* Returns false if the calls inside this one are not to be read. */
static bool enter_call(struct reader *reader, Dwarf_Die *call, struct position *position) {
    uint32_t name = dwarf_namer_name(&reader->namer, call);
    if (!name || ++position->calls == SOURCE_MAX_FRAMES)
        return false;
    position->chain = extend_chain(reader, position->chain, name);
    for (struct code_range range = {0}; dwarf_next_code_range(reader->object, call, &range);)
        VECTOR_PUSH(&reader->claims,
                    (struct claim){range.start, range.end, position->chain, position->calls});
    return true;
}

static void read_calls(struct reader *reader, Dwarf_Die *parent, struct position position) {
    if (++position.depth > DWARF_MAX_DEPTH)
        return;
    DIE_FOREACH (child, parent) {
        int tag = dwarf_tag(&child);
        struct position inner = position;
        if (tag == DW_TAG_lexical_block ||
            (tag == DW_TAG_inlined_subroutine && enter_call(reader, &child, &inner)))
            read_calls(reader, &child, inner);
    }
}

static void read_function(void *data, Dwarf_Die *function) {
    struct reader *reader = data;
    /* Each unit that had a copy of a template or an inline function may describe the one kept. */
    struct code_range first = {0};
    if (!dwarf_next_code_range(reader->object, function, &first) ||
        table_put(&reader->seen_functions, first.start, reader))
        return;
    read_calls(reader, function, (struct position){0});
    steps_append(&reader->inlines->steps, &reader->claims);
}

static size_t size_of(const struct inlines *inlines, const struct names *names) {
    return inlines->steps.count * sizeof(struct step) +
           inlines->chains.count * sizeof(struct inline_chain) + names->strings.bytes.count;
}

int inlines_read(const struct object *object, size_t max_size, struct names *names,
                 struct inlines *inlines) {
    struct reader reader = {.object = object, .inlines = inlines, .namer = {.names = names}};
    Dwarf_Die unit;
    for (Dwarf_CU *cursor = NULL; size_of(inlines, names) <= max_size &&
                                  dwarf_next_code_unit(object->dwarf, &cursor, &unit);)
        dwarf_visit_functions(object, &unit, read_function, &reader);

    dwarf_namer_clear(&reader.namer);
    interner_clear(&reader.chain_numbers);
    table_clear(&reader.seen_functions, NULL);
    VECTOR_CLEAR(&reader.claims);
    if (size_of(inlines, names) > max_size) {
        inlines_clear(inlines);
        return -EFBIG;
    }
    steps_sort(&inlines->steps);
    return 0;
}

void inlines_clear(struct inlines *inlines) {
    VECTOR_CLEAR(&inlines->steps);
    VECTOR_CLEAR(&inlines->chains);
}
