/* The sampling timers: cpu-clock perf events on each CPU, so descriptors do not grow with
 * threads. A zeroed ticker is stopped. */
#pragma once

#include "kernel/programs.h"
#include "util/error.h"
#include "util/vector.h"

struct ticker {
    unsigned frequency;
    unsigned cpus;
    VECTOR(int) fds;
};

/* Samples this often on every online CPU; 0 stops. Always opens the events anew. */
int ticker_set(struct ticker *ticker, struct programs *programs, unsigned frequency,
               struct error *error);
void ticker_stop(struct ticker *ticker);

/* The highest frequency that the kernel would not throttle. It lowers its limit by itself when
 * sampling interrupts take long. */
unsigned ticker_frequency_limit(void);
