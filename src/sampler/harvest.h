/* Weights and raw stacks on their way from the kernel to being named. A zeroed one is empty. */
#pragma once

#include <stdint.h>

#include "sampler/programs.h"
#include "util/vector.h"

/* For weight that was lost. Its `run` holds only a slot. */
#define HARVEST_NO_STACK SIZE_MAX

struct sum {
    uint32_t run;
    uint16_t side;
    uint16_t charge;
    uint64_t weight;
    size_t stack_at;
    uint64_t stack_hash; /* only of those that were drained */
};

struct harvest {
    VECTOR(struct sum) sums;
    VECTOR(uint64_t) storage;
};

void harvest_clear(struct harvest *harvest);
/* Moves all that `other` holds to `harvest`. */
void harvest_absorb(struct harvest *harvest, struct harvest *other);

/* Copies a stack in, and returns the stack_at that finds it. */
size_t harvest_store(struct harvest *harvest, const struct stack_header *header,
                     const __u64 *words);

static inline const struct stack_header *harvest_stack(const struct harvest *harvest,
                                                       const struct sum *sum) {
    return (const struct stack_header *)&harvest->storage.items[sum->stack_at];
}

/* Sends the kernel to its other buffer, and moves all that the first holds here. Blocks for an RCU
 * grace period. Only one thread may do this at a time. */
int harvest_drain(struct harvest *harvest, const struct programs *programs);
