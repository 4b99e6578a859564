/* Stacks of addresses, and the list of a process's mappings that places them: what the profiles of
 * jemalloc and gperftools come to. A zeroed one is empty. */
#pragma once

#include "formats/import.h"
#include "formats/named_stack.h"
#include "util/table.h"

struct address_stack {
    size_t first; /* in `addresses` */
    size_t depth;
    double weight;
};

struct address_mapping {
    uint64_t start;
    uint64_t end;
    uint64_t offset;
    char *path;
};

struct address_stacks {
    VECTOR(uint64_t) addresses; /* innermost first */
    VECTOR(struct address_stack) stacks;
    VECTOR(struct address_mapping) mappings;
    struct table symbols; /* from an address to the struct named_stack that the file gives it */
    bool are_adjusted;    /* callers' addresses already lie within their calls */
};

void address_stacks_clear(struct address_stacks *stacks);

void address_stacks_begin(struct address_stacks *stacks, double weight);
/* Adds a caller to the stack that was begun last. */
void address_stacks_push(struct address_stacks *stacks, uint64_t address);
/* Takes a line of /proc/PID/maps. Returns whether it is one. */
bool address_stacks_take_mapping(struct address_stacks *stacks, const char *line);
/* Takes `frames`, and leaves it empty. */
void address_stacks_name(struct address_stacks *stacks, uint64_t address,
                         struct named_stack *frames);

/* Adds the stacks to the import. An address with no name becomes MODULE@0xOFFSET, for the namer. */
void address_stacks_import(struct address_stacks *stacks, struct import *import);
