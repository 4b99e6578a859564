/* Off-CPU time. A blocked thread's stack cannot change, so it is walked when the thread resumes,
 * by which time the wait's length says whether it is worth a walk. */
#pragma once

#include "meter.h"
#include "sums.h"

#define SECOND_NS 1000000000ULL
#define LEAST_RAISED_QUANTUM_NS 100000ULL
#define PARKED_WORDS 480

/* Set on kernels that have no hook at which to walk a thread that resumes. */
const volatile bool walk_at_switch_out = false;

/* A wait that has ended, on its way from the switch to the resume hook on the same CPU. */
struct ended_wait {
    __u32 target; /* 0 when there is none */
    __u32 buffer;
    __u32 charge;
    __s32 arrived;    /* the thread that on_switch last saw come to this CPU */
    __u64 blocked[2]; /* by side */
    __u64 runnable[2];
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct ended_wait);
} ended_waits SEC(".maps");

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

static __always_inline struct ended_wait *ended_wait_here(void) {
    __u32 only = 0;
    return bpf_map_lookup_elem(&ended_waits, &only);
}

static __always_inline struct target_slot *off_cpu_target_of(const struct thread *thread) {
    struct target_slot *target = target_of(thread);
    return target && target->flags & TARGET_OFF_CPU ? target : NULL;
}

static __always_inline __u8 charge_of_state(__u32 state) {
    if (state & (TASK_STOPPED | TASK_TRACED | TASK_FROZEN))
        return CHARGE_STOPPED;
    if ((state & (TASK_UNINTERRUPTIBLE | TASK_NOLOAD)) == TASK_UNINTERRUPTIBLE)
        return CHARGE_UNINTERRUPTIBLE;
    return CHARGE_SLEEP;
}

/* `state` is 0 for a thread that could run. */
static __always_inline void wait_open(struct thread *thread, __u32 state, __u64 now) {
    thread->wait_charge = charge_of_state(state);
    thread->wait_began = now;
    thread->wait_began_unseen = false;
    WRITE_ONCE(thread->woken, state ? 0 : now);
    WRITE_ONCE(thread->since, state & TASK_DEAD ? 0 : now);
}

/* When, between `from` and `to`, the thread stopped being blocked and began to wait for a CPU. */
static __always_inline __u64 woken_within(__u64 woken, __u64 from, __u64 to) {
    if (woken == 0 || woken > to)
        return to;
    return woken < from ? from : woken;
}

/* Counts one walk, and moves the quantum so that the target's walks stay within their budget. */
static __always_inline void budget_spend(struct target_slot *target, __u64 now) {
    __u64 spent = __sync_fetch_and_add(&target->budget_spent, 1);
    __s64 elapsed = (__s64)(now - target->budget_start);
    __u64 quantum = target->quantum;
    if (elapsed >= (__s64)SECOND_NS) {
        if (spent < OFF_CPU_WALKS_PER_SECOND / 4)
            quantum = quantum > LEAST_RAISED_QUANTUM_NS ? quantum / 2 : 0;
    } else if (spent >= OFF_CPU_WALKS_PER_SECOND) {
        quantum = quantum < LEAST_RAISED_QUANTUM_NS ? LEAST_RAISED_QUANTUM_NS : quantum * 2;
    } else {
        return;
    }
    target->quantum = quantum > target->least_quantum ? quantum : target->least_quantum;
    if (quantum > target->greatest_quantum)
        target->greatest_quantum = quantum;
    target->budget_start = now;
    target->budget_spent = 0;
}

/* Closes the thread's wait. Returns whether any of it is to be charged, as `wait` then says. */
__noinline int wait_close(struct thread *thread, struct target_slot *target,
                          struct ended_wait *wait, __u64 now) {
    if (!thread || !target || !wait)
        return false;
    __u64 since = __sync_lock_test_and_set(&thread->since, 0);
    if (since < target->started || since > now)
        return false;

    __u64 woken = woken_within(READ_ONCE(thread->woken), since, now);
    __u64 edge = READ_ONCE(target->edge);
    __u64 side = side_at(edge, now) & 1;
    if (since < edge && edge <= now) {
        __u64 woken_before = woken < edge ? woken : edge;
        wait->blocked[side ^ 1] = woken_before - since;
        wait->runnable[side ^ 1] = edge - woken_before;
        wait->blocked[side] = woken - woken_before;
        wait->runnable[side] = now - edge - wait->blocked[side];
    } else {
        __u64 quantum = READ_ONCE(target->quantum);
        __u64 blocked = meter_advance(&thread->blocked, woken - since, quantum);
        __u64 runnable = meter_advance(&thread->runnable, now - woken, quantum);
        if (blocked + runnable == 0)
            return false;
        wait->blocked[side] = blocked;
        wait->runnable[side] = runnable;
        wait->blocked[side ^ 1] = wait->runnable[side ^ 1] = 0;
    }
    wait->charge = thread->wait_charge;
    wait->target = target->id;
    budget_spend(target, now);
    return true;
}

/* For a wait whose resume hook never ran, as can happen to a kprobe. */
static __noinline void wait_lose(struct ended_wait *wait, __u64 now) {
    __u32 buffer = active_buffer();
    __u16 side = side_at(control.targets[TARGET_SLOT(wait->target)].edge, now);
    sums_lose(buffer, wait->target, side, wait->charge, wait->blocked[0] + wait->blocked[1]);
    sums_lose(buffer, wait->target, side, CHARGE_RUNQUEUE, wait->runnable[0] + wait->runnable[1]);
    wait->target = 0;
}

static __always_inline void wait_charge(struct ended_wait *wait, struct walk *walk,
                                        const struct target_slot *target) {
    struct deposit deposit = deposit_for(walk, target, wait->buffer);
    for (__u32 side = 0; side < 2; side++) {
        sums_add(walk, &deposit, side, wait->charge, wait->blocked[side]);
        sums_add(walk, &deposit, side, CHARGE_RUNQUEUE, wait->runnable[side]);
    }
    wait->target = 0;
}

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

SEC("tp_btf/sched_switch")
int on_switch(__u64 *arguments) {
    struct task_struct *previous = (struct task_struct *)arguments[1];
    struct task_struct *next = (struct task_struct *)arguments[2];
    if (!previous->bpf_storage && !next->bpf_storage)
        return 0;

    struct thread *leaving = thread_of(previous);
    struct thread *arriving = thread_of(next);
    struct target_slot *leaving_target = off_cpu_target_of(leaving);
    struct target_slot *arriving_target = off_cpu_target_of(arriving);
    struct ended_wait *wait = leaving_target || arriving_target ? ended_wait_here() : NULL;
    if (!wait)
        return 0;

    __u32 buffer = active_buffer();
    __u64 now = bpf_ktime_get_ns();
    wait->arrived = next->pid;
    if (wait->target)
        wait_lose(wait, now);

    if (leaving_target) {
        if (walk_at_switch_out && wait_close_late(previous, leaving, leaving_target, wait, now)) {
            wait->buffer = buffer;
            charge_parked_stack(wait, previous, leaving, leaving_target);
        }
        /* A pending signal keeps a thread runnable after the scheduler has read its state. */
        bool runnable = (bool)arguments[0] || previous->__state == 0;
        wait_open(leaving, runnable ? 0 : (__u32)arguments[3], now);
        if (walk_at_switch_out)
            stack_park(arguments, previous, leaving, leaving_target);
    }
    if (arriving_target && wait_close(arriving, arriving_target, wait, now)) {
        wait->buffer = buffer;
        if (walk_at_switch_out)
            charge_parked_stack(wait, next, arriving, arriving_target);
    }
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
static __always_inline void close_unreported_wait(struct task_struct *task,
                                                  struct ended_wait *wait) {
    struct thread *thread = thread_of(task);
    struct target_slot *target = thread && thread->since ? off_cpu_target_of(thread) : NULL;
    if (!target)
        return;
    wait->buffer = active_buffer();
    wait_close(thread, target, wait, bpf_ktime_get_ns());
}

SEC("tp_btf/sched_exit_tp")
int on_resume(__u64 *arguments) {
    struct task_struct *task = bpf_get_current_task_btf();
    struct ended_wait *wait = task->bpf_storage ? ended_wait_here() : NULL;
    if (!wait)
        return 0;
    if ((bool)arguments[0] /* there was a switch */ && wait->arrived != task->pid)
        close_unreported_wait(task, wait);
    return resume(arguments);
}

/* Attached to finish_task_switch. */
SEC("kprobe")
int on_resume_kprobe(void *context) {
    return resume(context);
}
