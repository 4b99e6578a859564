/* Off-CPU time. A blocked thread's stack cannot change, so it is walked when the thread resumes,
 * by which time the wait's length says whether it is worth a walk.
 *
 * These programs run at every switch on the host, with cold caches. Their usual paths are short,
 * and all that is rare is in functions of its own. */
#pragma once

#include "bpf/sums/waits.h"

/* For a wait whose resume hook never ran, as can happen to a kprobe. */
static __noinline void wait_lose(struct ended_wait *wait, __u64 now) {
    __u32 buffer = active_buffer();
    __u16 side = side_at(control.targets[TARGET_SLOT(wait->target)].edge, now);
    sums_lose(buffer, wait->target, side, wait->charge, wait->blocked[0] + wait->blocked[1]);
    sums_lose(buffer, wait->target, side, CHARGE_RUNQUEUE, wait->runnable[0] + wait->runnable[1]);
    wait->target = 0;
}

SEC("tp_btf/sched_switch")
int on_switch(__u64 *arguments) {
    struct task_struct *previous = (struct task_struct *)arguments[1];
    struct task_struct *next = (struct task_struct *)arguments[2];
    if (!previous->bpf_storage && !next->bpf_storage)
        return 0;

    /* First, since reading the clock waits for every load that came before. */
    __u64 now = bpf_ktime_get_ns();
    struct thread *leaving = thread_of(previous);
    struct thread *arriving = thread_of(next);
    struct ended_wait *wait = ended_wait_here();
    if (!wait)
        return 0;
    wait->arrived = next->pid;
    if (wait->target)
        wait_lose(wait, now);
    if (off_cpu_target_of(leaving))
        wait_open(leaving, state_on_leaving(arguments), now);

    struct target_slot *target = off_cpu_target_of(arriving);
    if (target && !wait_drop(arriving, target, now))
        wait_close_now(arriving, target, wait);
    return 0;
}

SEC("tp_btf/sched_wakeup")
int on_wakeup(__u64 *arguments) {
    struct thread *thread = thread_of((struct task_struct *)arguments[0]);
    if (thread && thread->since && !thread->woken)
        WRITE_ONCE(thread->woken, bpf_ktime_get_ns());
    return 0;
}

/* Preemption stays off from the switch to here, so no drain can come between them. */
static __always_inline int resume(void *context) {
    struct ended_wait *wait = ended_wait_here();
    if (!wait || !wait->target)
        return 0;
    struct thread *thread = thread_of(bpf_get_current_task_btf());
    struct target_slot *target = target_of(thread);
    struct walk *walk = walk_for(WALKER_SCHEDULER);
    if (!walk || !target || target->id != wait->target)
        return 0;
    walk_current(walk, context, thread, target, STACK_MAX_WORDS);
    wait_charge(wait, walk, target);
    return 0;
}

/* Some hosts do not report every switch. The thread then resumes with its wait still open. */
static __noinline int resume_or_recover(__u64 *arguments) {
    struct task_struct *task = bpf_get_current_task_btf();
    struct ended_wait *wait = ended_wait_here();
    if (wait && (bool)arguments[0] /* there was a switch */ && wait->arrived != task->pid) {
        struct thread *thread = thread_of(task);
        wait_close_now(thread, off_cpu_target_of(thread), wait);
    }
    return resume(arguments);
}

SEC("deferred/tp_btf/sched_exit_tp")
int on_resume(__u64 *arguments) {
    struct task_struct *task = bpf_get_current_task_btf();
    struct ended_wait *wait = task->bpf_storage ? ended_wait_here() : NULL;
    if (wait && (wait->target || wait->arrived != task->pid))
        resume_or_recover(arguments);
    return 0;
}

/* Attached to finish_task_switch. */
SEC("deferred/kprobe")
int on_resume_kprobe(void *context) {
    return resume(context);
}
