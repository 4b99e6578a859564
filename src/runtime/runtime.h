/* What a language runtime provides so that its generated code gets names.
 *
 * All of it runs on the pool, for one process at a time, and all that it reads is untrusted. */
#pragma once

#include <jansson.h>

#include "bpf/abi/shared.h"
#include "process/facts.h"

struct runtime_process {
    struct process_facts facts;
    uint64_t image; /* as in struct stack_header */
    int thread_fd;  /* a live thread's directory in /proc; negative once the process is gone */
    int claims_fd;
    int layouts_fd;
};

/* In no stack: the runtime of a request for the name of the thread whose TID is its address. */
#define RUNTIME_THREAD RUNTIME_IDS

struct runtime_frame {
    uint16_t runtime; /* enum runtime_id */
    uint16_t kind;
    uint64_t address;
    uint64_t detail;

    char *function;      /* NULL until a runtime has named it */
    string_list inlined; /* outermost first */
};

struct runtime {
    /* Returns the runtime's state for a process, or NULL. It is asked again before each naming. */
    void *(*detect)(const struct runtime_process *process);
    /* Names those of the frames that it knows and that have no name yet. They come by address. */
    void (*name)(void *state, const struct runtime_process *process, struct runtime_frame *frames,
                 size_t count);
    void (*free)(void *state);

    /* The rest may be NULL. */

    /* Runs before each naming while the process lives, and configures the unwinder once it can.
     * Returns how long frames may wait for their names, or 0 if that does not matter. */
    uint64_t (*follow)(void *state, const struct runtime_process *process);
    /* Adds to what a window's metadata says of the process. */
    void (*describe)(void *state, json_t *details);
    /* Whether a process that maps this file should be looked at ahead of its samples. */
    bool (*is_library)(const char *path);

    /* A frame's words say which code it is, and not only an address that may be reused. */
    bool names_last;
};

extern const struct runtime hotspot_runtime;
extern const struct runtime perf_map_runtime;
