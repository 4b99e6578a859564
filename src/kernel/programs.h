/* The loaded BPF object: its maps, its hooks, and the programs that user space runs itself. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "bpf/abi/shared.h"
#include "util/error.h"

enum resume_hook {
    RESUME_TRACEPOINT,
    RESUME_KPROBE,
    RESUME_NONE, /* every stack is walked at switch-out */
};

/* Sets of hooks that are attached and detached together. */
enum hook_set {
    HOOKS_PROCESSES,
    HOOKS_OFF_CPU,
    HOOK_SETS,
};

#define HOOKS_PER_SET 8

/* The programs that hold a copy of the unwinder. The kernel takes long over each, so they are
 * loaded apart from the rest. */
enum unwinder {
    UNWINDER_TICK,
    UNWINDER_WAITS,
    UNWINDER_THREADS,
};

/* The descriptors belong to this object. */
struct programs {
    struct control *control;
    enum resume_hook resume_hook;
    uint32_t block_count; /* per buffer */
    uint32_t counter_count;

    int counters_fd[2];
    int stack_blocks_fd;
    int binaries_fd;
    int first_chunk_fd;
    int table_chunks_fd;
    int runtime_claims_fd;
    int runtime_layouts_fd;
    int events_fd;
    int snapshot_readers_fd;
    int barrier_fd;

    int identify_fd;
    int adopt_fd;
    int charge_waits_fd;
    int list_threads_fd;

    const struct bpf_object *object;
    struct stackd_bpf *skeleton;
    struct deferred *deferred;
    bool walk_threads_failed;
    char *kprobe_symbol;
    struct bpf_link *links[HOOK_SETS][HOOKS_PER_SET];
};

/* `buffer_bytes` is the room for stacks in each of the two buffers. The unwinders for the profile
 * `kinds` go on loading in the background. Nothing is attached yet. */
int programs_load(size_t buffer_bytes, unsigned kinds, struct programs **programs,
                  struct error *error);
void programs_free(struct programs *programs);
DEFINE_CLEANUP(struct programs, programs_free)

/* Returns its descriptor, which may mean waiting for it, or loading it now. */
int programs_unwinder_fd(struct programs *programs, enum unwinder unwinder, struct error *error);
/* The same for UNWINDER_THREADS, whose users can do without: the first failure is logged. */
int programs_walk_threads_fd(struct programs *programs);

/* Does nothing if the set already is as wanted. One hook's failure leaves the others attached:
 * without the resume hook, say, waits still add up, as lost. */
int programs_set_attached(struct programs *programs, enum hook_set set, bool wanted,
                          struct error *error);

/* These three are safe on any thread. */

/* Returns once every hook that was running has finished. Takes an RCU grace period. */
int programs_wait_for_hooks(const struct programs *programs);

/* Says which binary this process has mapped at `address`. */
int programs_identify(int identify_fd, const void *address, struct identification *identification);

/* Runs an iterator over the threads of process `pid`, or of all for 0, and returns its output. */
int programs_iterate(int iterator_fd, pid_t pid, void **output, size_t *size);

static inline const struct stack_header *report_stack(const struct wait_report *report) {
    return (const struct stack_header *)(report + 1);
}

/* Steps through an iterator's output; `*at` starts at 0. */
static inline const struct wait_report *report_next(const void *output, size_t size, size_t *at) {
    if (*at >= size)
        return NULL;
    const struct wait_report *report = (const void *)((const char *)output + *at);
    *at += sizeof(*report) + stack_bytes(report_stack(report));
    return report;
}
