/* On-CPU time: timers on each CPU, running at the highest frequency that any target wants. */
#pragma once

#include "bpf/sums/sums.h"

/* Thins the timer's ticks to the target's own frequency. */
static __always_inline bool tick_is_due(struct thread *thread, __u64 tick, __u64 period) {
    if (tick >= period)
        return true;
    /* From a random phase, so that a thread that lives less than a period still has its chance. */
    __u64 credit = thread->cpu_credit;
    if (credit == 0 || credit > period)
        credit = 1 + random_below(period);
    credit += tick;
    thread->cpu_credit = credit > period ? credit - period : credit;
    return credit > period;
}

SEC("deferred/perf_event")
int on_tick(void *event) {
    struct thread *thread = thread_of(bpf_get_current_task_btf());
    struct target_slot *target = target_of(thread);
    if (!target)
        return 0;
    __u64 tick = READ_ONCE(control.tick_length);
    __u64 period = READ_ONCE(target->cpu_period);
    __u32 snapshot = READ_ONCE(target->snapshot);
    bool to_sample = period != 0 && tick_is_due(thread, tick, period);
    bool to_catch = snapshot != 0 && thread->snapshot != snapshot;
    struct walk *walk = to_sample || to_catch ? walk_for(WALKER_SAMPLE) : NULL;
    if (!walk)
        return 0;

    __u32 buffer = active_buffer();
    __u16 side = side_at(READ_ONCE(target->edge), bpf_ktime_get_ns());
    walk_current(walk, event, thread, target, STACK_MAX_WORDS);
    struct deposit deposit = deposit_for(walk, target, buffer);
    if (to_sample)
        sums_add(walk, &deposit, side, CHARGE_CPU, tick > period ? tick : period);
    if (to_catch) {
        deposit.key = (struct counter_key){hash_mix(walk->hash, thread->tid), snapshot};
        sums_add(walk, &deposit, 0, CHARGE_SNAPSHOT | CHARGE_CPU, 1);
        thread->snapshot = snapshot;
    }
    return 0;
}

/* A CPU that goes offline takes its timer with it for good. */
SEC("raw_tp/cpuhp_exit")
int on_cpu_hotplug(void *context) {
    event_send(&(struct event){.type = EVENT_CPU_HOTPLUG});
    return 0;
}
