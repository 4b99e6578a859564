/* Finishes the walk that a switch had no time for. The CPU interrupts itself for it as soon as the
 * switch has let go of its lock, which is before the thread can return to its own code. */
#include "bpf/runtime/table.h"
#include "bpf/sums/wait_walk.h"
#include "bpf/walk/task.h"

static __always_inline bool is_where_it_was(const struct walk *walk, struct task_struct *task) {
    const struct user_registers *now = user_registers_of(task);
    return now->ip == walk->registers.ip && STACK_POINTER(now) == STACK_POINTER(&walk->registers);
}

SEC("raw_tp/" SELF_INTERRUPT_HOOK)
int finish_wait(void *context) {
    struct wait_walk *here = wait_walk_here();
    struct task_struct *task = bpf_get_current_task_btf();
    struct thread *thread = here && here->deferred == task->pid ? thread_of(task) : NULL;
    if (!thread)
        return 0;
    struct walk *walk = &here->walk;
    walk->deadline = 0;
    if (is_where_it_was(walk, task))
        walk_take_steps(walk);
    walk_leave_user(walk, task, thread);
    return wait_walk_charge(here);
}
