/* How a language runtime takes part in a walk. User space claims ranges of a process's addresses
 * for it, in a file or not, and inside one the runtime takes over the step. */
#pragma once

#include <linux/types.h>

#define RUNTIME_MAX_PROCESSES 256
#define RUNTIME_CLAIMS 4

enum runtime_id {
    RUNTIME_PERF_MAP, /* has no step: it gets the code in no file that nobody has claimed */
    RUNTIME_HOTSPOT,
    RUNTIME_IDS,
};

struct runtime_claim {
    __u64 start;
    __u64 size; /* 0 if this claim is unused */
    __u64 runtime;
};

/* The map `runtime_claims` has these by image. */
struct runtime_claims {
    struct runtime_claim ranges[RUNTIME_CLAIMS];
};

/* The map `runtime_layouts` has what one runtime's step needs to know of one process. */
struct runtime_layout_key {
    __u64 image;
    __u64 runtime;
};

struct runtime_layout {
    __u64 words[32];
};
