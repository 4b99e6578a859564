/* A library for loader.c. Builds that differ in WORK and PADDING have another name and another
 * frame size at the same address. */
#include "workload.h"

#ifndef WORK
#define WORK work
#define PADDING 256
#endif

FRAME static void WORK(void) {
    char padding[PADDING];
    __asm__ volatile("" : : "r"(padding) : "memory");
    BURN(3000000);
}

FRAME void plugin_run(void) {
    WORK();
}
