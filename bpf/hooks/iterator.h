/* What the programs that look at threads from outside have in common. */
#pragma once

#include "bpf/walk/walk.h"

/* Iterators can be preempted, so their walks cannot belong to a CPU. The first is for the daemon's
 * event loop; sleepable programs borrow the others, and keep one for as long as they are stuck. */
#define ITERATOR_WALKS 32

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, ITERATOR_WALKS);
    __type(key, __u32);
    __type(value, struct walk);
} iterator_walks SEC(".maps");

static __always_inline struct walk *iterator_walk(__u32 index) {
    return bpf_map_lookup_elem(&iterator_walks, &index);
}

/* Returns the index of a walk that is now the caller's, or ITERATOR_WALKS. */
__noinline int walk_borrow(void) {
    for (int index = 1; index < ITERATOR_WALKS; index++) {
        struct walk *walk = iterator_walk(index);
        if (walk && __sync_lock_test_and_set(&walk->borrowed, 1) == 0)
            return index;
    }
    return ITERATOR_WALKS;
}

static __always_inline bool is_on_cpu(struct task_struct *task) {
    /* An int or a byte, by version; either way its first byte tells. */
    __u8 on_cpu = 0;
    bpf_core_read(&on_cpu, sizeof(on_cpu), &task->on_cpu);
    return on_cpu != 0;
}

static __always_inline void walk_kernel_stack_of_other(struct walk *walk, struct task_struct *task,
                                                       const struct target_slot *target) {
    if (target->flags & TARGET_KERNEL_STACKS)
        walk_accept_kernel_stack(walk,
                                 bpf_get_task_stack(task, walk->stack.words, KERNEL_STACK_SIZE, 0));
}

/* User space reads so little at a time that these writes always fit; one that did not would make
 * the kernel run the program again for the same thread. */
static __always_inline void report_wait(struct bpf_iter__task *iterator, struct wait_report *report,
                                        struct walk *walk) {
    struct seq_file *output = iterator->meta->seq;
    bpf_seq_write(output, report, sizeof(*report));
    bpf_seq_write(output, &walk->stack, stack_size(&walk->stack.header, sizeof(walk->stack)));
}

/* If so, a stack read since `switches` was noted may be one that the thread never had. */
static __always_inline bool has_run(struct task_struct *task, __u64 switches) {
    return is_on_cpu(task) || switches_of(task) != switches;
}
