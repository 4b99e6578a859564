/* After a line of input, prints the CPU nanoseconds that one malloc and free take. */
#include "../programs/workload.h"

enum {
    PAIRS = 30000000,
    LIVE = 256,
};

int main(void) {
    static void *volatile blocks[LIVE];
    say("ready");
    await_line();
    double start = seconds_of(CLOCK_THREAD_CPUTIME_ID);
    for (size_t i = 0; i < PAIRS; i++) {
        free(blocks[i % LIVE]);
        blocks[i % LIVE] = malloc(16 + i % 8 * 16);
    }
    printf("%.2f ns\n", (seconds_of(CLOCK_THREAD_CPUTIME_ID) - start) * 1e9 / PAIRS);
    return 0;
}
