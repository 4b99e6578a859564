/* Spins in main > host, inside two inlined functions. */
#include "workload.h"

#ifndef HOST
#define HOST host
#endif

static inline __attribute__((always_inline)) void folded_inner(void) {
    BURN(1000000);
}

static inline __attribute__((always_inline)) void folded_outer(void) {
    folded_inner();
}

FRAME static void HOST(void) {
    folded_outer();
}

int main(void) {
    say("ready");
    for (;;)
        HOST();
}
