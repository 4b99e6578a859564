/* Every thread's stack at about one instant, with none of them stopped. A thread that is still is
 * walked from outside; one that is running is caught by the next tick. */
#pragma once

#include "bpf/hooks/iterator.h"
#include "bpf/sums/waits.h"

static __always_inline void note_state(struct task_struct *task, const struct thread *thread,
                                       const struct target_slot *target,
                                       struct wait_report *report) {
    __u32 state = READ_ONCE(task->__state);
    report->charge = is_on_cpu(task) ? CHARGE_CPU
                     : state         ? charge_of_state(state)
                                     : CHARGE_RUNQUEUE;
    bool watched = target->flags & TARGET_OFF_CPU && READ_ONCE(thread->since) >= target->started;
    __u64 began = state ? thread->wait_began : thread->woken;
    if (watched && began && report->charge != CHARGE_CPU) {
        report->blocked = bpf_ktime_get_ns() - began;
        report->waited_longer = thread->wait_began_unseen && began == thread->wait_began;
    }
}

/* Runs over the threads of one process, and never blocks. */
SEC("iter/task")
int list_threads(struct bpf_iter__task *iterator) {
    struct task_struct *task = iterator->task;
    struct thread *thread = task ? thread_of(task) : NULL;
    struct target_slot *target = target_of(thread);
    struct walk *walk = iterator_walk(0);
    if (!target || !walk || task->__state & TASK_DEAD)
        return 0;

    __u64 switches = switches_of(task);
    bool caught = thread->snapshot == target->snapshot;
    struct wait_report report = {caught ? THREAD_LISTED : THREAD_MISSING, target->snapshot};
    note_state(task, thread, target, &report);
    walk_begin(walk, task, thread, target);
    if (!caught && report.charge != CHARGE_CPU)
        walk_kernel_stack_of_other(walk, task, target);
    if (has_run(task, switches))
        walk->stack.header.word_count = walk->stack.header.kernel_words = 0;
    walk->stack.header.flags = STACK_TRUNCATED;
    report_wait(iterator, &report, walk);
    return 0;
}
