/* Single-steps a child, keeps its true call stack by watching calls and returns, and compares the
 * walker's stack with that before every instruction. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct stepper_counts {
    size_t steps;
    size_t wrong;     /* instructions, by address, at which a frame was false or missing */
    size_t truncated; /* those at which the walk gave up, having made no mistake */
};

enum stepper_flag {
    STEP_FROM_START = 1 << 0, /* as if the program began with a breakpoint */
    STEP_MAIN_ONLY = 1 << 1,  /* Go's other threads take up goroutines whose stacks are not known */
    STEP_MAY_TRUNCATE = 1 << 2, /* even at the start; such walks are counted, but not shown */
};

/* Steps the main thread, and the threads and vfork children that it creates, between one breakpoint
 * and the next, up to a limit. The program must exit with 0. */
struct stepper_counts stepper_run(char *const argv[], unsigned flags);
