/* The toy runtime in the kernel: puts the frames that a call of its loop runs in that call's place.
 */
#pragma once

#include "bpf/runtime/runtime.h"
#include "tests/toy/toy.h"

struct toy_walk {
    struct toy_layout layout;
    struct toy_frame frame; /* the last one recorded */
};

UNWIND_INLINE int toy_step(struct walk *walk) {
    struct toy_walk *toy = RUNTIME_STATE(walk, RUNTIME_TOY, struct toy_walk);
    if (runtime_begins(walk, RUNTIME_TOY)) {
        if (!runtime_layout_read(walk->stack.header.image, RUNTIME_TOY, &toy->layout,
                                 sizeof(toy->layout)))
            return WALK_STOP;
        toy->frame.is_entry = false;
        memory_copy(&walk->memory, &toy->frame.caller, sizeof(__u64), toy->layout.innermost_at);
    }
    if (toy->frame.is_entry) {
        toy->frame.is_entry = false;
        return WALK_NATIVE_HIDDEN;
    }

    memory_copy(&walk->memory, &toy->frame, sizeof(toy->frame), toy->frame.caller);
    if (!toy->frame.name)
        return WALK_STOP;
    walk_push_runtime_frame(
        walk, FRAME_IN_RUNTIME(RUNTIME_TOY, 0, FRAME_RUNTIME_ADDRESS(toy->frame.name)), 0);
    return WALK_ON;
}
