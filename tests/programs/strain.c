/* strain DEPTH WORK NAP: that many frames deep, works and naps for so many microseconds in turn.
 * For each line that it is sent, it prints how late its latest nap so far has ended. */
#include "workload.h"

#define LOCALS 600

static double work, latest;
static unsigned nap;

FRAME static void toil(void) {
    say("ready");
    for (;;) {
        for (double end = seconds_of(CLOCK_MONOTONIC) + work; seconds_of(CLOCK_MONOTONIC) < end;)
            continue;
        if (nap == 0)
            continue;
        double due = seconds_of(CLOCK_MONOTONIC) + nap / 1e6;
        usleep(nap);
        double late = seconds_of(CLOCK_MONOTONIC) - due;
        latest = late > latest ? late : latest;
    }
}

FRAME static void descend(long depth) {
    volatile char locals[LOCALS];
    locals[0] = 0;
    if (depth > 1)
        descend(depth - 1);
    else if (locals[0] == 0)
        toil();
}

static void *report(void *unused) {
    name_thread("reporter");
    for (;;) {
        await_line();
        printf("%.0f us late\n", 1e6 * latest);
        fflush(stdout);
        latest = 0;
    }
    return unused;
}

int main(int argc, char **argv) {
    MUST(argc == 4);
    work = strtod(argv[2], NULL) / 1e6;
    nap = (unsigned)strtoul(argv[3], NULL, 10);
    start_thread(report, NULL);
    long depth = strtol(argv[1], NULL, 10);
    pin_stack((size_t)depth * (LOCALS + 64));
    descend(depth);
}
