/* The walk for whoever is waking a thread, of which each CPU has one. Its stack goes into the
 * buffer under a key, and the wait is charged with that key when it ends. */
#pragma once

#include "bpf/sums/wait_walk.h"

struct waker_walk {
    __u32 target; /* the waiter's */
    __u32 buffer;
    __s32 deferred; /* the waker whose walk is waiting for the CPU's interrupt to itself, or 0 */
    __u64 ticket;   /* the key that such a walk will have, since its hash is not known yet */
    __u64 context;
    __u64 began;
    __u64 ended; /* the last walk of a user stack that held a lock */
    struct walk walk;
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct waker_walk);
} waker_walks SEC(".maps");

static __always_inline struct waker_walk *waker_walk_here(void) {
    __u32 only = 0;
    return bpf_map_lookup_elem(&waker_walks, &only);
}

/* Returns the stack's key. The time since `began` goes to the budgets of the waiter's walks. */
__noinline __u64 waker_walk_keep(struct waker_walk *here) {
    struct wait_walk *waits = wait_walk_here();
    if (!here || !waits)
        return WAKER_LOST;
    struct target_slot *target = &control.targets[TARGET_SLOT(here->target)];
    struct deposit deposit = deposit_for(&here->walk, target, here->buffer);
    deposit.key.charge = CHARGE_WAKER;
    if (here->deferred)
        deposit.key.stack_hash = here->ticket;
    here->deferred = 0;
    bool is_kept = counter_for(&here->walk, &deposit);
    __u64 now = bpf_ktime_get_ns();
    budget_spend(target, &waits->budget, now - here->began, 0, now);
    return is_kept ? deposit.key.stack_hash : WAKER_LOST;
}
