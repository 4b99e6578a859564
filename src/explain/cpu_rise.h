/* Which threads used more CPU in a contrast, and in which functions. */
#pragma once

#include "explain/contrast.h"

struct cpu_rise {
    const struct activity *typical; /* a stack on the path that rose most; NULL if none did */
    struct levels cores;            /* under `entry`, or without one under `hot` */
    uint32_t entry; /* the outermost function there that seldom ran before, or NO_NAME */
    uint32_t trunk; /* the innermost of the program's that has nearly all the rise, or NO_NAME */
    uint32_t hot;   /* the innermost of the program's that has much of the rise, or NO_NAME */
};

/* Among the threads named as `thread` is, or all if that is NULL. With `falling`, during and usual
 * change places. */
struct cpu_rise cpu_rise_find(const struct contrast *contrast, const struct activity *thread,
                              bool falling);
