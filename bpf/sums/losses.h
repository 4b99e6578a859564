/* Weight that has no stack still counts towards its target's totals. */
#pragma once

#include "bpf/sums/threads.h"

__noinline int sums_lose(__u32 buffer, __u32 run, __u32 side, __u64 charge, __u64 weight) {
    if (BOUNDED(charge, CHARGES))
        __sync_fetch_and_add(&control.buffers[buffer & 1].lost[TARGET_SLOT(run)][side & 1][charge],
                             weight);
    return 0;
}
