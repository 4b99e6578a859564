/* The kernel stack of a thread that is about to resume, as the thread itself would see it.
 *
 * Of another task the kernel leaves out the functions that only wait, such as mutex_lock and
 * io_schedule, and those say what the wait was for. So they are unwound here, and kept only if that
 * arrives exactly where the kernel's own answer begins. */
#pragma once

#include "bpf/walk/task.h"

#define MAX_SCHEDULER_FRAMES 12

static __always_inline bool is_scheduler_code(__u64 address) {
    const struct kernel_code *code = &control.kernel_code;
    return address >= code->scheduler_start && address < code->scheduler_end;
}

/* The innermost frame is the switch itself, and is not recorded. */
static long take_scheduler_frame(__u32 index, struct walk_context *context) {
    struct walk *walk = context->walk;
    __u64 at = index;
    kernel_frame_step(&walk->kernel_frame);
    bool is_wanted = is_scheduler_code(walk->kernel_frame.ip);
    if (is_wanted && BOUNDED(at, MAX_SCHEDULER_FRAMES)) {
        walk->stack.words[at] = walk->kernel_frame.ip;
        walk->stack.header.word_count = at + 1;
    }
    return LOOP_WHILE(is_wanted);
}

static __always_inline void walk_resuming_kernel_stack(struct walk *walk,
                                                       struct task_struct *task) {
    enum {
        REST_SIZE = KERNEL_STACK_SIZE - MAX_SCHEDULER_FRAMES * sizeof(__u64)
    };
    kernel_frame_begin(&walk->kernel_frame, task);
    if (is_scheduler_code(walk->kernel_frame.ip))
        bpf_loop(MAX_SCHEDULER_FRAMES, take_scheduler_frame, &(struct walk_context){walk}, 0);

    __u64 own = walk->stack.header.word_count;
    walk->stack.header.word_count = 0;
    if (!BOUNDED(own, MAX_SCHEDULER_FRAMES + 1))
        return;
    __u64 *rest = &walk->stack.words[own];
    long size = task_kernel_stack(task, rest, REST_SIZE);
    if (own == 0 || (size > 0 && *rest == walk->kernel_frame.ip))
        size += (long)(own * sizeof(__u64));
    else
        size = task_kernel_stack(task, walk->stack.words, REST_SIZE);
    walk_accept_kernel_stack(walk, size);
}
