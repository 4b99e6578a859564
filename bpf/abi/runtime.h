/* How a language runtime takes part in a walk. User space claims ranges of a process's addresses
 * for it, in a file or not, and inside one the runtime takes over the step. */
#pragma once

#include <linux/types.h>

#define RUNTIME_MAX_PROCESSES 256
#define RUNTIME_CLAIMS 4

enum runtime_id {
    RUNTIME_PERF_MAP, /* has no step: it gets the code in no file that nobody has claimed */
    RUNTIME_HOTSPOT,
#ifdef ENABLE_FAILPOINTS
    RUNTIME_TOY,
#endif
    RUNTIME_IDS,
};

/* A runtime's frame is two words. The first has this bit, 4 bits of enum runtime_id, 3 of a kind
 * that is the runtime's own, and an address. The second is a detail, also the runtime's own. */
#define FRAME_RUNTIME_BIT (1ULL << 63)
#define FRAME_IN_RUNTIME(runtime, kind, address)                                                   \
    (FRAME_RUNTIME_BIT | (__u64)(runtime) << 59 | (__u64)(kind) << 56 | (address))
#define FRAME_WORDS(first_word) ((first_word)&FRAME_RUNTIME_BIT ? 2 : 1)
#define FRAME_RUNTIME_ID(word) ((__u32)((word) >> 59 & 0xf))
#define FRAME_RUNTIME_KIND(word) ((__u32)((word) >> 56 & 0x7))
#define FRAME_RUNTIME_ADDRESS(word) ((word) & ((1ULL << 56) - 1))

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
