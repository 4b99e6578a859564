/* Runs the real profiler, targets, recordings and triggers in simulated time, without root.
 *
 * Nothing in the product knows of this. The files here define the functions of util/timer.h,
 * util/pool.h, profiler/sampler.h and a few more, so the linker leaves the real ones in the
 * library, and it sends clock_gettime here too. A "multiple definition" error means that the
 * profiler has begun to call a function that needs its stand-in here. */
#pragma once

#include "profiler/profiler.h"
#include "util/clock.h"

#define MSEC USEC_PER_MSEC
#define SEC USEC_PER_SEC

/* Tests set the first six at will. */
struct simulation {
    uint64_t (*latency)(void); /* of each job, cut and snapshot, and of attaching hooks */
    unsigned frequency_limit;
    double reading;        /* what each trigger's condition reads */
    window_fn stored;      /* takes what triggers give the store */
    bool unprepared;       /* binaries are still being read */
    bool latest_due_first; /* sd-event promises no order among timers that are due */

    uint64_t monotonic;
    uint64_t wall_offset;
    unsigned frequency; /* that a target last asked for; 0 after one has stopped */
    bool watching;      /* likewise, for news of processes */
    unsigned rescans;
};

extern struct simulation simulation;

static inline uint64_t simulation_wall(void) {
    return simulation.monotonic + simulation.wall_offset;
}

void simulation_run_for(uint64_t length);
/* Sets the wall clock, and tells the profiler as the kernel would. */
void simulation_set_wall(uint64_t wall);
/* Calls `call` after one latency. */
void simulation_defer(void (*call)(void *data), void *data);
size_t simulation_deferred_count(void);
