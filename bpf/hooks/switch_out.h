/* Off-CPU time on kernels that have no hook at which to walk a thread that resumes. Each stack is
 * walked as its thread leaves, and parked until the wait's length is known. */
#pragma once

#include "bpf/sums/waits.h"

#define PARKED_WORDS 480

const volatile bool walk_at_switch_out = false;

struct parked_stack {
    __u64 hash;
    struct stack_header header;
    __u64 words[PARKED_WORDS];
};

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct parked_stack);
} parked_stacks SEC(".maps");

static __always_inline void stack_park(void *context, struct task_struct *task,
                                       struct thread *thread, const struct target_slot *target) {
    struct parked_stack *parked = bpf_task_storage_get(&parked_stacks, task, NULL, 0);
    struct walk *walk = walk_for(WALKER_SCHEDULER);
    if (!parked || !walk)
        return;
    walk_current(walk, context, thread, target, PARKED_WORDS);
    parked->hash = walk->hash;
    bpf_probe_read_kernel(
        &parked->header,
        stack_size(&walk->stack.header, sizeof(parked->header) + sizeof(parked->words)),
        &walk->stack);
}

static __always_inline void charge_parked_stack(struct ended_wait *wait, struct task_struct *task,
                                                const struct thread *thread,
                                                const struct target_slot *target) {
    struct parked_stack *parked = bpf_task_storage_get(&parked_stacks, task, NULL, 0);
    struct walk *walk = walk_for(WALKER_SCHEDULER);
    if (!walk)
        return;
    if (parked && parked->hash) {
        walk->hash = parked->hash;
        bpf_probe_read_kernel(
            &walk->stack,
            stack_size(&parked->header, sizeof(parked->header) + sizeof(parked->words)),
            &parked->header);
    } else {
        /* Nobody saw this thread stop: it is new, or was asleep before sampling began. */
        walk_begin(walk, task, thread, target);
        walk->stack.header.flags = STACK_TRUNCATED;
    }
    wait_charge(wait, walk, target);
}

/* For a thread that is leaving its CPU, though the switch that put it there went unreported. */
static __always_inline bool wait_close_late(struct task_struct *task, struct thread *thread,
                                            struct target_slot *target, struct ended_wait *wait,
                                            __u64 now) {
    __u64 ran = task->se.sum_exec_runtime - task->se.prev_sum_exec_runtime;
    return thread->since && !thread->wait_began_unseen && ran < now &&
           wait_close(thread, target, wait, now - ran);
}

SEC("deferred/tp_btf/sched_switch")
int on_switch_parking(__u64 *arguments) {
    struct task_struct *previous = (struct task_struct *)arguments[1];
    struct task_struct *next = (struct task_struct *)arguments[2];
    struct thread *leaving = thread_of(previous);
    struct thread *arriving = thread_of(next);
    struct target_slot *leaving_target = off_cpu_target_of(leaving);
    struct target_slot *arriving_target = off_cpu_target_of(arriving);
    struct ended_wait *wait = leaving_target || arriving_target ? ended_wait_here() : NULL;
    if (!wait)
        return 0;

    wait->buffer = active_buffer();
    __u64 now = bpf_ktime_get_ns();
    if (leaving_target) {
        if (wait_close_late(previous, leaving, leaving_target, wait, now))
            charge_parked_stack(wait, previous, leaving, leaving_target);
        wait_open(leaving, state_on_leaving(arguments), now);
        stack_park(arguments, previous, leaving, leaving_target);
    }
    if (arriving_target && wait_close(arriving, arriving_target, wait, now))
        charge_parked_stack(wait, next, arriving, arriving_target);
    return 0;
}
