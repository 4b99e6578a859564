/* Blocked time by waiter and waker. It has no sums of its own: each of off-CPU time's names its
 * waker, and goes into both profiles, which therefore agree. */
#pragma once

#include "naming/stack_namer.h"

/* `sum` is blocked time, with the weight that off-CPU time was given. */
void wakers_add(struct stack_namer *namer, const struct raw_sums *raw, const struct sum *sum,
                uint64_t weight);
