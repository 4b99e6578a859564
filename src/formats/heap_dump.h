/* What the heap dumps of jemalloc and gperftools share: stacks of addresses with counts of blocks
 * and bytes, then a copy of the process's list of mappings. */
#pragma once

#include "formats/address_stacks.h"

struct dump_counts {
    uint64_t blocks;
    uint64_t bytes;
};

struct heap_dump;

/* How one allocator writes the lines before the mappings. */
struct dump_syntax {
    /* Gives the mean bytes between samples, or 0 if every block is counted. */
    int (*parse_header)(const char *line, uint64_t *rate, struct error *error);
    /* Returns whether it knows the line. */
    bool (*parse_line)(struct heap_dump *dump, const char *line);
};

extern const struct dump_syntax gperftools_syntax;
extern const struct dump_syntax jemalloc_syntax;

/* The first line says which syntax it is. */
int heap_dump_read(struct input *input, struct import *import, struct error *error);
/* The same, with the names that `stacks` already has. */
int heap_dump_read_into(struct address_stacks *stacks, struct input *input, struct import *import,
                        struct error *error);

/* Whether the first line that is neither blank nor a comment starts with `prefix`. */
bool heap_dump_starts_with(struct span head, const char *prefix);

/* Whether `text` is a number, and nothing else. */
bool heap_dump_parse_rate(const char *text, uint64_t *rate);

/* For parse_line. */

/* "BLOCKS: BYTES [BLOCKS: BYTES]": what is held, then all that was allocated. Moves `*text` on. */
bool heap_dump_take_counts(const char **text, struct dump_counts counts[2]);
/* "@ ADDRESS...", to the end. Begins a stack. */
bool heap_dump_take_stack(struct heap_dump *dump, const char *text);
/* Weighs the stack that was begun last, unless that has been done. */
void heap_dump_weigh(struct heap_dump *dump, const struct dump_counts counts[2]);
