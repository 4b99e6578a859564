/* Finds the stack of each wait's waker. The kernel keeps that as the waker runs, and charges the
 * wait only once the thread has a CPU, so a drain can come between. A zeroed one is empty. */
#pragma once

#include "kernel/raw_sums.h"
#include "naming/kernel_names.h"
#include "util/table.h"

struct waker_stacks {
    struct table young; /* copies of stacks, by their keys */
    struct table old;
    size_t young_bytes;
    uint64_t young_since;
};

void waker_stacks_clear(struct waker_stacks *wakers);

/* Takes what has just been drained. Each sum's waker then has its `waker_at`, or is no key. Keeps
 * about `room` bytes of stacks for the next drains. */
void waker_stacks_join(struct waker_stacks *wakers, struct raw_sums *raw,
                       struct kernel_names *names, size_t room);
