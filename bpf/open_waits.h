/* Charges each window for the waits that are still open at its edge.
 *
 * Walking a thread from outside can block on its mmap_lock, so that is kept apart from charging:
 * `describe_waits` may be left behind at any point without losing any time. */
#pragma once

#include "off_cpu.h"

#define FOR_EVER (~0ULL)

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

/* The start of the part of the thread's wait that lies before an edge being cut, or 0. */
static __always_inline __u64 uncharged_since(struct task_struct *task, const struct thread *thread,
                                             const struct target_slot *target) {
    __u64 since = READ_ONCE(thread->since);
    bool due = target->cutting && since >= target->started && since < target->edge;
    return due && !is_on_cpu(task) ? since : 0;
}

static __always_inline bool is_described(struct task_struct *task, const struct thread *thread,
                                         const struct target_slot *target) {
    return thread->described_until >= target->edge &&
           thread->described_switches == switches_of(task);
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

/* Returns false if the thread ran meanwhile, so that the stack may be one it never had. */
static __always_inline bool walk_other(struct walk *walk, struct task_struct *task,
                                       const struct thread *thread,
                                       const struct target_slot *target, __u64 switches) {
    walk_begin(walk, task, thread, target);
    walk_kernel_stack_of_other(walk, task, target);
    walk_user_stack_of_other(walk, task);
    return !is_on_cpu(task) && switches_of(task) == switches;
}

/* Runs over the threads of one process. */
SEC("iter.s/task")
int describe_waits(struct bpf_iter__task *iterator) {
    struct task_struct *task = iterator->task;
    struct thread *thread = task ? thread_of(task) : NULL;
    struct target_slot *target = off_cpu_target_of(thread);
    if (!target)
        return 0;
    __u64 switches = switches_of(task);
    if (!uncharged_since(task, thread, target) || is_described(task, thread, target))
        return 0;
    struct walk *walk = iterator_walk(walk_borrow());
    if (!walk)
        return 0;

    if (walk_other(walk, task, thread, target, switches)) {
        bool whole = !(walk->stack.header.flags & STACK_TRUNCATED);
        report_runtime(walk, thread);
        thread->described_hash = walk->hash;
        thread->described_switches = switches;
        thread->described_until = whole ? FOR_EVER : target->edge;
        report_wait(iterator, &(struct wait_report){WAIT_DESCRIBED, target->run, walk->hash}, walk);
    }
    __sync_lock_test_and_set(&walk->borrowed, 0);
    return 0;
}

/* Takes the wait's time up to the edge, unless the thread resumes and takes it first. */
static __always_inline bool claim_wait(struct thread *thread, __u64 since, __u64 edge,
                                       struct wait_report *report) {
    __u64 woken = woken_within(READ_ONCE(thread->woken), since, edge);
    report->type = WAIT_CHARGED;
    report->charge = thread->wait_charge;
    report->blocked = woken - since;
    report->runnable = edge - woken;
    return __sync_bool_compare_and_swap(&thread->since, since, edge);
}

/* Runs over all threads. */
SEC("iter/task")
int charge_waits(struct bpf_iter__task *iterator) {
    struct task_struct *task = iterator->task;
    struct thread *thread = task ? thread_of(task) : NULL;
    struct target_slot *target = off_cpu_target_of(thread);
    __u64 since = target ? uncharged_since(task, thread, target) : 0;
    struct walk *walk = since ? iterator_walk(0) : NULL;
    if (!walk)
        return 0;

    struct wait_report report = {WAIT_UNDESCRIBED, target->run};
    bool described = is_described(task, thread, target);
    walk_begin(walk, task, thread, target);
    walk->stack.header.flags = STACK_TRUNCATED;
    if (described)
        report.stack_hash = thread->described_hash;
    else if (control.charge_undescribed)
        walk_kernel_stack_of_other(walk, task, target);

    if ((described || control.charge_undescribed) &&
        !claim_wait(thread, since, target->edge, &report))
        return 0;
    report_wait(iterator, &report, walk);
    return 0;
}
