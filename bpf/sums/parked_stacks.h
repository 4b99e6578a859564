/* Stacks that are kept from when a thread leaves its CPU until the wait's length is known. */
#pragma once

#include "bpf/sums/sums.h"

#define PARKED_BYTES (sizeof(struct stack_header) + PARKED_WORDS * sizeof(__u64))

static __always_inline void stack_park(struct parked_stack *parked, const struct walk *walk) {
    parked->hash = walk->hash;
    bpf_probe_read_kernel(&parked->header, stack_size(&walk->stack.header, PARKED_BYTES),
                          &walk->stack);
}

/* Fails if nobody saw the thread stop: it is new, or was asleep before sampling began. */
static __always_inline bool stack_unpark(struct walk *walk, struct task_struct *task,
                                         const struct thread *thread) {
    struct parked_stack *parked = bpf_task_storage_get(&parked_stacks, task, NULL, 0);
    if (!parked || !parked->hash || thread->wait_began_unseen)
        return false;
    walk->hash = parked->hash;
    bpf_probe_read_kernel(&walk->stack, stack_size(&parked->header, PARKED_BYTES), &parked->header);
    return true;
}
