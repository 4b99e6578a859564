/* The sampling timers: one cpu-clock perf event on each CPU, so descriptors do not grow with
 * threads. A zeroed ticker is stopped. */
#pragma once

#include "util/error.h"
#include "util/vector.h"

struct ticker {
    unsigned frequency;
    VECTOR(int) fds;
};

/* Runs `program_fd` this often on every online CPU; 0 stops. Always opens the events anew. */
int ticker_set(struct ticker *ticker, int program_fd, unsigned frequency, struct error *error);

/* The highest frequency that the kernel would not throttle. It lowers its limit by itself when
 * sampling interrupts take long. */
unsigned ticker_frequency_limit(void);
