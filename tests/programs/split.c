/* For each line "SECONDS" that it reads, splits that much CPU time 60/30/10 between three callers
 * of one function, then prints the CPU time that it really took. */
#include "workload.h"

FRAME static void work(unsigned long rounds) {
    BURN(rounds);
}

FRAME static void sixty(unsigned long unit) {
    work(6 * unit);
}

FRAME static void thirty(unsigned long unit) {
    work(3 * unit);
}

FRAME static void ten(unsigned long unit) {
    work(unit);
}

FRAME static void divide(double until) {
    unsigned short seed[3] = {1, 2, 3};
    while (seconds_of(CLOCK_THREAD_CPUTIME_ID) < until) {
        /* Rounds of uneven length cannot fall into step with the sampler. */
        unsigned long unit = 50000 + nrand48(seed) % 100000;
        sixty(unit);
        thirty(unit);
        ten(unit);
    }
}

int main(void) {
    char line[32];
    pin_stack(0);
    say("ready");
    while (fgets(line, sizeof line, stdin)) {
        double start = seconds_of(CLOCK_THREAD_CPUTIME_ID);
        divide(start + strtod(line, NULL));
        printf("took %f\n", seconds_of(CLOCK_THREAD_CPUTIME_ID) - start);
        fflush(stdout);
    }
    return 0;
}
