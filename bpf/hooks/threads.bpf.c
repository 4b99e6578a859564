/* The iterator over threads, with the walker. */
#include "bpf/hooks/iterator.h"
#include "bpf/runtime/table.h"
#include "bpf/walk/task.h"

static __always_inline void read_user_stack(struct walk *walk, struct task_struct *task,
                                            struct thread *thread) {
    walk_user_stack(walk, task, thread);
    if (!control.page_tables.proven)
        walk->report.flags |= REPORT_UNREAD;
}

SEC("iter/task")
int walk_threads(struct bpf_iter__task *iterator) {
    return visit_thread(iterator);
}
