/* The scheduler's own account of CPU time, against which each window's samples are checked. */
#pragma once

#include "bpf/sums/threads.h"

/* Hands the thread's target the time that the thread has run since the last call, and the weight
 * of its samples over that same span. */
static __always_inline void cpu_time_settle(struct thread *thread, struct task_struct *task) {
    __u64 total = task->se.sum_exec_runtime;
    __u64 ran = total - __sync_lock_test_and_set(&thread->cpu_seen, total);
    __u64 sampled = __sync_lock_test_and_set(&thread->cpu_sampled, 0);
    struct target_slot *target = target_of(thread);
    if (!target)
        return;
    if (thread->cpu_run == target->run && target->kinds & PROFILE_BIT(PROFILE_CPU)) {
        __sync_fetch_and_add(&target->cpu_time, ran);
        __sync_fetch_and_add(&target->cpu_sampled, sampled);
    }
    thread->cpu_run = target->run;
}
