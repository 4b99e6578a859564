/* pingpong: for each line of input, passes a byte back and forth between two threads on one CPU,
 * and prints the nanoseconds that a context switch took. */
#include "workload.h"

#include <sched.h>

enum {
    ROUND_TRIPS = 20000
};

static int there[2];
static int back[2];

FRAME static void *echo(void *unused) {
    for (char byte; read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1;)
        continue;
    return unused;
}

int main(void) {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    MUST(sched_setaffinity(0, sizeof one, &one) == 0 && pipe(there) == 0 && pipe(back) == 0);
    start_thread(echo, NULL);
    say("ready");
    for (;;) {
        await_line();
        char byte = 0;
        double start = seconds_of(CLOCK_PROCESS_CPUTIME_ID);
        for (int i = 0; i < ROUND_TRIPS; i++)
            MUST(write(there[1], &byte, 1) == 1 && read(back[0], &byte, 1) == 1);
        printf("%.1f ns\n", (seconds_of(CLOCK_PROCESS_CPUTIME_ID) - start) * 1e9 / ROUND_TRIPS / 2);
        fflush(stdout);
    }
}
