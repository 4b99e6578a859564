/* Takes a walk through the code of a HotSpot JVM that user space has described. */
#pragma once

#include "bpf/runtime/hotspot/step.h"
#include "bpf/runtime/runtime.h"

/* A step from the wrong place can land on a return address that an earlier call left behind, and
 * then soon fails. A walk that fails this early keeps only the first of the JVM's frames. */
#define JAVA_DOUBTFUL_STEPS 4

struct java_walk {
    __u64 sure_hash;
    __u32 sure_words;
    __u32 steps; /* since the walk last came into the JVM's code */
    struct hotspot_walk jvm;
};

/* Records the frame that a step has left, or takes back those that it puts in doubt. */
VERIFIED_ONCE int java_record(struct walk *walk, bool stepped) {
    if (!walk)
        return WALK_STOP;
    struct java_walk *java = RUNTIME_STATE(walk, RUNTIME_HOTSPOT, struct java_walk);
    struct stack_header *header = &walk->stack.header;
    header->flags |= STACK_HAS_RUNTIME | STACK_THREAD_NAMED;
    if (java->jvm.frame[0])
        walk_push_runtime_frame(walk, java->jvm.frame[0], java->jvm.frame[1]);
    if (java->steps++ == 0) {
        java->sure_words = header->word_count;
        java->sure_hash = walk->hash;
    }
    if (stepped)
        return WALK_ON;
    if (java->steps <= JAVA_DOUBTFUL_STEPS) {
        header->word_count = java->sure_words;
        walk->hash = java->sure_hash;
    }
    return WALK_STOP;
}

UNWIND_INLINE int java_step(struct walk *walk) {
    struct java_walk *java = RUNTIME_STATE(walk, RUNTIME_HOTSPOT, struct java_walk);
    struct hotspot_walk *jvm = &java->jvm;
    if (runtime_begins(walk, RUNTIME_HOTSPOT)) {
        jvm->stepped_to = 0;
        if (!runtime_layout_read(walk->stack.header.image, RUNTIME_HOTSPOT, &jvm->layout,
                                 sizeof(jvm->layout)))
            return WALK_STOP;
    }
    java->steps &= ~unwind_mask(jvm->stepped_to ^ walk->state.regs[UNWIND_SP]);
    return java_record(walk, hotspot_step(jvm, &walk->state, memory_copy, &walk->memory));
}
