/* Lets a walk pass through the code of the HotSpot JVMs that user space has described. Nothing here
 * runs until a walk meets code that is in no file. */
#pragma once

#include "bpf/abi/kernel_types.h"

#include "bpf/runtime/hotspot/step.h"

/* A step from the wrong place can land on a return address that an earlier call left behind, and
 * then soon fails. A walk that fails this early keeps only the first of the JVM's frames. */
#define JAVA_DOUBTFUL_STEPS 4

struct java_walk {
    __u64 sure_hash;
    __u32 sure_words;
    __u32 steps; /* since the walk last came into the JVM's code */
    bool looked_up;
    struct hotspot_walk jvm;
};

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, RUNTIME_MAX_PROCESSES);
    __type(key, __u64); /* an image */
    __type(value, struct runtime_claims);
} runtime_claims SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, RUNTIME_MAX_PROCESSES);
    __type(key, struct runtime_layout_key);
    __type(value, struct runtime_layout);
} runtime_layouts SEC(".maps");

__noinline int java_owns(struct java_walk *java, __u64 image, __u64 address) {
    if (!java)
        return false;
    if (!java->looked_up) {
        java->looked_up = true;
        java->jvm.stepped_to = 0;
        java->jvm.layout.code_size = 0;
        struct runtime_layout_key key = {.image = image, .runtime = RUNTIME_HOTSPOT};
        const struct hotspot_layout *layout = bpf_map_lookup_elem(&runtime_layouts, &key);
        if (layout)
            bpf_probe_read_kernel(&java->jvm.layout, sizeof(*layout), layout);
    }
    return hotspot_is_code(&java->jvm, address);
}

static __always_inline bool java_step(struct java_walk *java, struct unwind_state *state,
                                      hotspot_copy_fn copy, void *memory) {
    java->steps &= ~unwind_mask(java->jvm.stepped_to ^ state->regs[UNWIND_RSP]);
    return hotspot_step(&java->jvm, state, copy, memory);
}

static __always_inline void copy_from_current(void *memory, void *to, __u32 size, __u64 from) {
    bpf_probe_read_user(to, size, (void *)from);
}

static __always_inline void copy_from_task(void *task, void *to, __u32 size, __u64 from) {
    bpf_copy_from_user_task(to, size, (void *)from, task, 0);
}

__noinline int java_step_current(struct java_walk *java, struct unwind_state *state) {
    return java && state && java_step(java, state, copy_from_current, NULL);
}

static __noinline int java_step_other(struct java_walk *java, struct unwind_state *state,
                                      struct task_struct *task) {
    return task && java_step(java, state, copy_from_task, task);
}
