/* Off-CPU time on a kernel that rejects the walker: waits have no stacks, and still add up. */
#include "bpf/hooks/switches.h"

static __always_inline void on_wait_opened(__u64 *arguments, struct thread *thread,
                                           struct target_slot *target) {
}

static __noinline void on_wait_overrun(struct task_struct *task, struct thread *thread,
                                       struct target_slot *target) {
    struct ended_wait wait = {0};
    if (wait_close_late(task, thread, target, &wait, false))
        wait_lose(&wait);
}

static __noinline void on_wait_ending(__u64 *arguments, struct thread *thread,
                                      struct target_slot *target) {
    struct ended_wait wait = {0};
    __u64 now;
    if (wait_close_now(thread, target, &wait, &now))
        wait_lose(&wait);
}

SEC("tp_btf/sched_switch")
int on_switch_timing(__u64 *arguments) {
    return time_switch(arguments);
}
