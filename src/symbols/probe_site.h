/* A place for a uprobe. */
#pragma once

#include <stdint.h>

#include "bpf/abi/heap.h"

#define PROBE_SITES_MAX 64

struct probe_site {
    uint32_t role;      /* enum probe_role */
    uint32_t rate;      /* of a PROBE_SAMPLE */
    uint64_t offset;    /* in the file */
    uint64_t semaphore; /* its file offset, or 0 */
};
