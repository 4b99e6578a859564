/* Finishes the walk that a switch or a wake-up had no time for. The CPU interrupts itself for it as
 * soon as the scheduler has let go of its lock, which is before the thread can return to its own
 * code. */
#include "bpf/runtime/table.h"
#include "bpf/sums/waker_walk.h"
#include "bpf/walk/task.h"

static __noinline void finish_walk(struct walk *walk, struct task_struct *task,
                                   struct thread *thread) {
    walk->deadline = 0;
    if (walk_is_where_it_was(walk, task))
        walk_take_steps(walk);
    walk_leave_user(walk, task, thread);
}

SEC("raw_tp/" SELF_INTERRUPT_HOOK)
int finish_wait(void *context) {
    struct wait_walk *waiting = wait_walk_here();
    struct waker_walk *waking = waker_walk_here();
    struct task_struct *task = bpf_get_current_task_btf();
    struct thread *thread = thread_of(task);
    if (!waiting || !waking || !thread)
        return 0;
    if (waiting->deferred == task->pid) {
        finish_walk(&waiting->walk, task, thread);
        wait_walk_charge(waiting);
    }
    if (waking->deferred == task->pid) {
        finish_walk(&waking->walk, task, thread);
        waker_walk_keep(waking);
    }
    return 0;
}
