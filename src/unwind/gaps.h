/* The code that no unwind data describes, and what has been learnt about each byte of it. */
#pragma once

#include "unwind/table_builder.h"

struct gap_byte {
    uint32_t rule : UNWIND_RULE_BITS; /* RULE_UNKNOWN until one is found */
    bool is_start : 1;                /* of a function */
    bool is_end : 1;                  /* a function's last byte precedes it */
    bool is_jump_target : 1;
    bool is_cold : 1;             /* a later function jumps here */
    bool is_mentioned : 1;        /* some code takes its address, so no call returns to it */
    bool has_end : 1;             /* a start whose end is marked */
    bool returns : 1;             /* a start whose function was seen to return */
    bool keeps_frame_pointer : 1; /* by the look of it, though there may be no rule */
};

struct gaps {
    struct spans ranges; /* values are indexes in bytes */
    struct gap_byte *bytes;
};

/* The parts of executable sections that have no row, or RULE_UNKNOWN. */
struct spans gaps_find(const struct table_builder *builder);

/* Empties `ranges`, and drops those that exceed a limit on memory. Marks the functions known from
 * the builder, and from the symbols of the binary and of `debug`, which may be NULL. */
void gaps_init(struct gaps *gaps, struct spans *ranges, const struct table_builder *builder,
               Elf *debug);
void gaps_clear(struct gaps *gaps);

/* NULL outside the gaps. */
struct gap_byte *gaps_at(const struct gaps *gaps, uint64_t address);
