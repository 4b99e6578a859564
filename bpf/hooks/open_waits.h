/* Charges each window for the waits that are still open at its edge.
 *
 * Walking a thread from outside can block on its mmap_lock, so that is kept apart from charging:
 * `walk_threads` may be left behind at any point without losing any time. */
#pragma once

#include "bpf/hooks/iterator.h"
#include "bpf/sums/waits.h"

#define FOR_EVER (~0ULL)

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

static __always_inline bool needs_describing(struct task_struct *task, const struct thread *thread,
                                             const struct target_slot *target) {
    return target->flags & TARGET_OFF_CPU && uncharged_since(task, thread, target) &&
           !is_described(task, thread, target);
}

static __always_inline void note_description(struct thread *thread,
                                             const struct target_slot *target,
                                             const struct walk *walk, __u64 switches,
                                             struct wait_report *report) {
    /* Generated code that was walked by guesswork may be a JVM's that is about to be known. */
    __u32 flags = walk->stack.header.flags;
    bool is_final = !(flags & STACK_TRUNCATED) &&
                    (flags & (STACK_HAS_RUNTIME | STACK_THREAD_NAMED)) != STACK_HAS_RUNTIME;
    thread->described_hash = walk->hash;
    thread->described_switches = switches;
    thread->described_until = is_final ? FOR_EVER : target->edge;
    *report = (struct wait_report){WAIT_DESCRIBED, target->run, walk->hash};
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
