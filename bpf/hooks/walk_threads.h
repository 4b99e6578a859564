/* The one program that walks user stacks from outside. It serves both windows and snapshots, since
 * each copy of the unwinder adds to the time that the verifier takes at start-up. */
#pragma once

#include "bpf/hooks/open_waits.h"
#include "bpf/hooks/snapshot.h"

/* Iterators take no arguments. The daemon's threads that read for a snapshot are listed here. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 256);
    __type(key, __u32);
    __type(value, __u32);
} snapshot_readers SEC(".maps");

static __always_inline __u32 snapshot_wanted_of(const struct target_slot *target) {
    __u32 snapshot = READ_ONCE(target->snapshot);
    __u32 reader = visible_id(bpf_get_current_task_btf());
    if (!bpf_map_lookup_elem(&snapshot_readers, &reader))
        return 0;
    return snapshot ? snapshot : ~0U;
}

/* Runs over the threads of one process, and waits for its mmap_lock. */
SEC("deferred/iter.s/task")
int walk_threads(struct bpf_iter__task *iterator) {
    struct task_struct *task = iterator->task;
    struct thread *thread = task ? thread_of(task) : NULL;
    struct target_slot *target = target_of(thread);
    if (!target)
        return 0;
    __u64 switches = switches_of(task);
    __u32 snapshot = snapshot_wanted_of(target);
    bool wanted = snapshot ? snapshot == target->snapshot && thread->snapshot != snapshot &&
                                 !(task->__state & TASK_DEAD)
                           : needs_describing(task, thread, target);
    struct walk *walk = wanted && !is_on_cpu(task) ? iterator_walk(walk_borrow()) : NULL;
    if (!walk)
        return 0;

    /* With this on the stack, Linux 6.1 would verify the walk once for each way to fill it in. */
    struct wait_report *report = &walk->report;
    *report = (struct wait_report){THREAD_CAUGHT, snapshot};
    if (snapshot)
        note_state(task, thread, target, report);
    walk_begin(walk, task, thread, target);
    walk_kernel_stack_of_other(walk, task, target);
    walk_user_stack_of_other(walk, task);
    if (!has_run(task, switches)) {
        if (report->run)
            thread->snapshot = report->run;
        else
            note_description(thread, target, walk, switches, report);
        report_runtime(walk, thread);
        report_wait(iterator, report, walk);
    }
    __sync_lock_test_and_set(&walk->borrowed, 0);
    return 0;
}
