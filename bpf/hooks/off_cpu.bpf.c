/* Off-CPU time. A waiting thread's stack cannot change, so it is walked as the thread is switched
 * in, by which time the wait's length says whether it is worth a walk. */
#include "bpf/hooks/switches.h"
#include "bpf/runtime/table.h"
#include "bpf/sums/wait_walk.h"
#include "bpf/walk/scheduler.h"

static __always_inline void on_wait_opened(__u64 *arguments, struct thread *thread,
                                           struct target_slot *target) {
}

static __always_inline struct wait_walk *wait_walk_take(void) {
    struct wait_walk *here = wait_walk_here();
    if (here && here->deferred) { /* the interrupt never came */
        here->deferred = 0;
        here->wait.buffer = active_buffer();
        wait_lose(&here->wait);
    }
    return here;
}

/* The stack that it waited in is gone. */
static __noinline void on_wait_overrun(struct task_struct *task, struct thread *thread,
                                       struct target_slot *target) {
    struct wait_walk *here = wait_walk_take();
    if (!here || !wait_close_late(task, thread, target, &here->wait, false))
        return;
    here->began = bpf_ktime_get_ns();
    walk_nothing(&here->walk, task, thread, target);
    wait_walk_charge(here);
}

/* Without the interrupt, the stack stays as far as it got. */
static __noinline void defer_walk(void *context, struct wait_walk *here, struct task_struct *task) {
    here->deferred = task->pid;
    if (interrupt_self(context))
        return;
    walk_seal(&here->walk);
    wait_walk_charge(here);
}

static __noinline void on_wait_ending(__u64 *arguments, struct thread *thread,
                                      struct target_slot *target) {
    struct wait_walk *here = wait_walk_take();
    if (!here || !wait_close_now(thread, target, &here->wait, &here->began))
        return;

    struct task_struct *task = next_task(arguments);
    struct walk *walk = &here->walk;
    walk_begin(walk, task, thread, target);
    walk->deadline = here->began + LOCKED_WALK_NS;
    if (target->flags & TARGET_KERNEL_STACKS)
        walk_resuming_kernel_stack(walk, task);
    if (walk_enter_user(walk, task))
        walk_take_steps(walk);
    if (walk->overdue) {
        defer_walk(arguments, here, task);
    } else {
        walk_leave_user(walk, task, thread);
        wait_walk_charge(here);
    }
    note_lock_held(here->began);
}

SEC("tp_btf/sched_switch")
int on_switch(__u64 *arguments) {
    return time_switch(arguments);
}
