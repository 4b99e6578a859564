/* Confines this process for good. Afterwards it can compute, allocate, use the descriptors that it
 * has or is sent, and exit. Other system calls fail with EPERM. */
#pragma once

#include <stdint.h>

#include "util/error.h"

#define SANDBOX_MAX_MEMORY (UINT64_C(2) << 30) /* mapped files do not count */
#define SANDBOX_MAX_FILE_SIZE (UINT64_C(1) << 30)
#define SANDBOX_MAX_CPU_SECONDS 600

/* The process must have one thread. After a failure it must not read untrusted data. */
int sandbox_enter(struct error *error);
