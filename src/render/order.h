/* Sorts stacks by their frames' names, so that those with the same callers are neighbours. */
#pragma once

#include "render/stacks.h"

struct ordered_stack {
    uint32_t index;  /* in joint.stacks */
    uint32_t shared; /* leading frames in common with the stack before */
    uint32_t key;    /* for the sort's own use */
};

/* One entry for each stack; the caller frees them. A stack comes before those that extend it. */
struct ordered_stack *order_stacks(const struct joint_stacks *joint, bool reverse);

/* Counts levels from the innermost frame if `reverse`. */
static inline uint32_t joint_stack_name_from(const struct joint_stack *stack, size_t level,
                                             bool reverse) {
    return joint_stack_name(stack, reverse ? stack->depth - 1 - level : level);
}
