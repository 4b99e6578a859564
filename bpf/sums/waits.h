/* A thread's waits: when they open and close, and what is charged for them. */
#pragma once

#include "bpf/sums/sums.h"

#define SECOND_NS 1000000000ULL
#define LEAST_RAISED_QUANTUM_NS 100000ULL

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
    if (spans_edge(edge, since, now)) {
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

/* The same, with the clock read after the buffer, as a deposit needs. */
__noinline int wait_close_now(struct thread *thread, struct target_slot *target,
                              struct ended_wait *wait) {
    if (!wait)
        return false;
    wait->buffer = active_buffer();
    return wait_close(thread, target, wait, bpf_ktime_get_ns());
}

/* Most waits end here: they are too short to pass a point, so nothing is charged. Should an
 * iterator claim this one just now, the meters are ahead by less than a quantum. */
static __always_inline bool wait_drop(struct thread *thread, const struct target_slot *target,
                                      __u64 now) {
    __u64 since = READ_ONCE(thread->since);
    __u64 woken = woken_within(READ_ONCE(thread->woken), since, now);
    __u64 quantum = READ_ONCE(target->quantum);
    __u64 edge = READ_ONCE(target->edge);
    if (spans_edge(edge, since, now) || !meter_has_room(&thread->blocked, woken - since, quantum) ||
        !meter_has_room(&thread->runnable, now - woken, quantum))
        return false;
    thread->blocked.to_point -= woken - since;
    thread->runnable.to_point -= now - woken;
    WRITE_ONCE(thread->since, 0);
    return true;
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

/* From the arguments of sched_switch. */
static __always_inline __u32 state_on_leaving(const __u64 *arguments) {
    /* A pending signal keeps a thread runnable after the scheduler has read its state. */
    const struct task_struct *previous = (struct task_struct *)arguments[1];
    return (bool)arguments[0] || previous->__state == 0 ? 0 : (__u32)arguments[3];
}
