/* Weights and raw stacks on their way from the kernel to being named. A zeroed one is empty. */
#pragma once

#include <stdint.h>

#include "kernel/programs.h"
#include "util/vector.h"

/* For weight that was lost. Its `run` holds only a slot. */
#define RAW_SUMS_NO_STACK SIZE_MAX

struct sum {
    uint32_t run;
    uint16_t side;
    uint16_t charge;
    uint64_t weight;
    size_t stack_at;
    uint64_t stack_hash; /* only of those that were drained */
    uint64_t waker;      /* of blocked time: an enum waker, or the key of its stack */
    size_t waker_at;     /* for a key, once naming/waker_stacks.h has found that stack */
    uint32_t dates;      /* the first of a list; see raw_sums_date */
};

/* When some of a sum's weight fell, by the wall clock. */
struct raw_date {
    uint64_t time;
    uint64_t weight;
    uint32_t next;
    bool is_span; /* the weight is a time that ends at `time` */
};

/* One thread of a snapshot. */
struct raw_thread {
    struct thread_report report;
    size_t stack_at;
};

struct raw_sums {
    VECTOR(struct sum) sums;
    VECTOR(struct raw_date) dates;
    VECTOR(struct raw_thread) threads;
    VECTOR(uint64_t) storage;
};

void raw_sums_clear(struct raw_sums *raw);
/* Moves all that `other` holds to `raw`. */
void raw_sums_absorb(struct raw_sums *raw, struct raw_sums *other);

/* Copies a stack in, and returns the stack_at that finds it. */
size_t raw_sums_store(struct raw_sums *raw, const struct stack_header *header, const __u64 *words);

void raw_sums_add_date(struct raw_sums *raw, struct sum *sum, struct raw_date date);

/* Takes a sum's `dates` or a date's `next`. NULL ends the list. */
static inline const struct raw_date *raw_sums_date(const struct raw_sums *raw, uint32_t link) {
    return link ? &raw->dates.items[link - 1] : NULL;
}

void raw_sums_add_thread(struct raw_sums *raw, const struct thread_report *report,
                         const struct stack_header *stack);

/* NULL for RAW_SUMS_NO_STACK. */
static inline const struct stack_header *raw_sums_stack(const struct raw_sums *raw, size_t at) {
    return at == RAW_SUMS_NO_STACK ? NULL : (const struct stack_header *)&raw->storage.items[at];
}

/* Steps through the stacks of the sums and the threads; `*position` starts at 0. */
const struct stack_header *raw_sums_next_stack(const struct raw_sums *raw, size_t *position);

/* Sends the kernel to its other buffer, and moves all that the first holds here. Blocks for an RCU
 * grace period. Only one thread may do this at a time. */
int raw_sums_drain(struct raw_sums *raw, const struct programs *programs);
