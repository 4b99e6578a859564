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

/* Steps the main thread, and what that creates, between one int3 and the next. With `from_start`,
 * the first of them is implied at the program's first instruction. The program must exit with 0. */
struct stepper_counts stepper_run(char *const argv[], bool from_start);
