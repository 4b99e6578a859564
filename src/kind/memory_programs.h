/* The kernel programs of the memory kinds. Each feature is loaded when it is first wanted. */
#pragma once

#include "kernel/programs.h"

enum memory_feature {
    MEMORY_GROWTH,
    MEMORY_LARGE,
    MEMORY_HEAP,
    MEMORY_FEATURES,
};

#define MEMORY_HOOKS 2

/* What the heap's user-space parts work with. All 0 until MEMORY_HEAP is loaded. */
struct heap_programs {
    int blocks_fd;
    int holders_fd;
    const struct bpf_program *on_sample;
    const struct bpf_program *on_free;
    const struct bpf_program *on_call;
    const struct bpf_program *on_return;
};

/* A zeroed one has nothing loaded. */
struct memory_programs {
    bool probes_allocators; /* else on_call and on_return are not worth verifying */
    struct heap_programs heap;
    struct {
        struct memory_bpf *skeleton;
        struct bpf_link *links[MEMORY_HOOKS];
        bool failed;
    } features[MEMORY_FEATURES];
};

void memory_programs_clear(struct memory_programs *memory);

/* Loads the feature if need be, and attaches or detaches its tracepoints. Only its first failure
 * is returned: after that it stays off. */
int memory_programs_use(struct memory_programs *memory, const struct programs *programs,
                        enum memory_feature feature, bool attached, struct error *error);
/* Detaches it, if it is loaded. */
void memory_programs_rest(struct memory_programs *memory, enum memory_feature feature);
