/* Prints the CPU nanoseconds that one malloc and free take, at best, over several rounds. */
#include "../programs/workload.h"

enum {
    ROUNDS = 40,
    PAIRS = 500000,
    LIVE = 256,
};

int main(void) {
    static void *volatile blocks[LIVE];
    say("ready");
    await_line();
    double best = 1e9;
    for (int round = 0; round < ROUNDS; round++) {
        double start = seconds_of(CLOCK_THREAD_CPUTIME_ID);
        for (size_t i = 0; i < PAIRS; i++) {
            free(blocks[i % LIVE]);
            blocks[i % LIVE] = malloc(16 + i % 8 * 16);
        }
        double each = (seconds_of(CLOCK_THREAD_CPUTIME_ID) - start) * 1e9 / PAIRS;
        best = each < best ? each : best;
    }
    printf("%.2f ns\n", best);
    return 0;
}
