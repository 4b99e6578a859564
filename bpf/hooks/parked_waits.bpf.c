/* Off-CPU time where only the current thread's memory can be read. Each stack is walked as its
 * thread leaves, and parked until the wait's length is known. */
#include "bpf/hooks/switches.h"
#include "bpf/runtime/table.h"
#include "bpf/sums/parked_stacks.h"
#include "bpf/sums/wait_walk.h"
#include "bpf/walk/task.h"

static __always_inline void on_wait_opened(__u64 *arguments, struct thread *thread,
                                           struct target_slot *target) {
    struct task_struct *task = bpf_get_current_task_btf();
    struct parked_stack *parked = bpf_task_storage_get(&parked_stacks, task, NULL, 0);
    struct wait_walk *here = wait_walk_here();
    if (!parked || !here)
        return;
    walk_begin(&here->walk, task, thread, target);
    here->walk.word_limit = PARKED_WORDS;
    walk_current(&here->walk, arguments, thread, target);
    stack_park(parked, &here->walk);
    note_lock_held(thread->wait_began);
}

static __noinline void charge_parked_stack(struct wait_walk *here, struct task_struct *task,
                                           struct thread *thread, struct target_slot *target) {
    if (!stack_unpark(&here->walk, task, thread))
        walk_nothing(&here->walk, task, thread, target);
    wait_walk_charge(here);
}

static __noinline void on_wait_overrun(struct task_struct *task, struct thread *thread,
                                       struct target_slot *target) {
    struct wait_walk *here = wait_walk_here();
    if (!here || !wait_close_late(task, thread, target, &here->wait, true))
        return;
    here->began = bpf_ktime_get_ns();
    charge_parked_stack(here, task, thread, target);
}

static __noinline void on_wait_ending(__u64 *arguments, struct thread *thread,
                                      struct target_slot *target) {
    struct wait_walk *here = wait_walk_here();
    if (here && wait_close_now(thread, target, &here->wait, &here->began))
        charge_parked_stack(here, next_task(arguments), thread, target);
}

SEC("tp_btf/sched_switch")
int on_switch_parking(__u64 *arguments) {
    return time_switch(arguments);
}
