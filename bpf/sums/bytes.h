/* What the memory kinds share: charging bytes to the current thread's user stack. */
#pragma once

#include "bpf/runtime/table.h"
#include "bpf/sums/meter.h"
#include "bpf/sums/sums.h"
#include "bpf/walk/task.h"

/* These programs can be preempted by each other, though they never change CPU. */
#define MEMORY_WALKS 3

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, MEMORY_WALKS);
    __type(key, __u32);
    __type(value, struct walk);
} memory_walks SEC(".maps");

static __always_inline void bytes_lose(struct target_slot *target, __u32 charge, __u64 bytes) {
    __u32 buffer = active_buffer();
    sums_lose(buffer, target->id, side_at(READ_ONCE(target->edge), bpf_ktime_get_ns()), charge,
              bytes);
}

static __always_inline struct walk *memory_walk_borrow(void) {
    for (int i = 0; i < MEMORY_WALKS; i++) {
        __u32 index = i;
        struct walk *walk = bpf_map_lookup_elem(&memory_walks, &index);
        if (walk && __sync_lock_test_and_set(&walk->borrowed, 1) == 0)
            return walk;
    }
    return NULL;
}

__noinline __u64 bytes_deposit(struct walk *walk, struct target_slot *target, __u32 charge,
                               __u64 bytes) {
    if (!walk || !target)
        return 0;
    struct deposit deposit = deposit_for(walk, target, active_buffer());
    sums_add(walk, &deposit, side_at(READ_ONCE(target->edge), bpf_ktime_get_ns()), charge, bytes);
    return deposit.key.stack_hash;
}

/* Returns the stack's hash, or 0 if the bytes were lost. Charges that differ in `salt` share no
 * counter. Kernel frames are left out: they would be the same for every allocation. */
static __always_inline __u64 bytes_charge(struct thread *thread, struct target_slot *target,
                                          __u32 charge, __u64 bytes, __u32 stack_flags,
                                          __u64 salt) {
    struct walk *walk = memory_walk_borrow();
    if (!walk) {
        bytes_lose(target, charge, bytes);
        return 0;
    }

    struct task_struct *task = bpf_get_current_task_btf();
    walk_begin(walk, task, thread, target);
    walk_user_stack(walk, task, thread);
    walk->stack.header.flags |= stack_flags;
    walk->hash += salt;
    __u64 hash = bytes_deposit(walk, target, charge, bytes);
    __sync_lock_test_and_set(&walk->borrowed, 0);
    return hash;
}
