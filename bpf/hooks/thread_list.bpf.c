/* The iterator over threads, on a kernel that rejects the walker. */
#include "bpf/hooks/iterator.h"

static __always_inline void read_user_stack(struct walk *walk, struct task_struct *task,
                                            struct thread *thread) {
    walk->stack.header.flags = STACK_TRUNCATED_BY(CUT_NO_WALKER);
    walk->report.flags |= REPORT_UNREAD;
}

SEC("iter/task")
int list_threads(struct bpf_iter__task *iterator) {
    return visit_thread(iterator);
}
