/* pingpong: for each line of input, passes a byte back and forth between two threads on one CPU.
 * It prints a line for each of TURNS turns, with the nanoseconds that a context switch took, and
 * those of a yardstick: the same system calls with no switch. The two alternate so quickly that a
 * busy neighbour slows both alike. */
#include "workload.h"

#include <sched.h>

enum {
    TURNS = 20,
    SLICES = 20,
    SWITCHES = 500,
};

static int there[2];
static int back[2];
static int loop[2];

FRAME static void *echo(void *unused) {
    for (char byte; read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1;)
        continue;
    return unused;
}

static double time_passes(int count, int to, int from) {
    char byte = 0;
    double start = seconds_of(CLOCK_PROCESS_CPUTIME_ID);
    for (int i = 0; i < count; i++)
        MUST(write(to, &byte, 1) == 1 && read(from, &byte, 1) == 1);
    return seconds_of(CLOCK_PROCESS_CPUTIME_ID) - start;
}

static void take_turn(void) {
    double switching = 0;
    double yardstick = 0;
    for (int i = 0; i < SLICES; i++) {
        switching += time_passes(SWITCHES / 2, there[1], back[0]);
        yardstick += time_passes(SWITCHES, loop[1], loop[0]);
    }
    double scale = 1e9 / SLICES / SWITCHES;
    printf("%.1f ns, beside %.1f\n", switching * scale, yardstick * scale);
}

int main(void) {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    MUST(sched_setaffinity(0, sizeof one, &one) == 0);
    MUST(pipe(there) == 0 && pipe(back) == 0 && pipe(loop) == 0);
    start_thread(echo, NULL);
    say("ready");
    for (;;) {
        await_line();
        for (int i = 0; i < TURNS; i++)
            take_turn();
        say("done");
    }
}
