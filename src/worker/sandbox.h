/* Confines this process for good. Afterwards it can compute, allocate, use the descriptors that it
 * has or is sent, and exit. Other system calls fail with EPERM. */
#pragma once

#include <stdint.h>

#include "util/error.h"

#define SANDBOX_MAX_CPU_SECONDS 600

/* It gets `memory` bytes, in which mapped files do not count, and can write files half that long.
 * The process must have one thread. After a failure it must not read untrusted data. */
int sandbox_enter(uint64_t memory, struct error *error);
