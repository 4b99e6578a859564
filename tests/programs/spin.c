/* spin [MILLISECONDS]: uses the CPU in main > outer > inner, for that much CPU time or for ever. */
#include "workload.h"

FRAME static void inner(void) {
    BURN(1000000);
}

FRAME static void outer(void) {
    inner();
}

int main(int argc, char **argv) {
    say("ready");
    while (argc < 2 || seconds_of(CLOCK_THREAD_CPUTIME_ID) * 1000 < strtod(argv[1], NULL))
        outer();
    return 0;
}
