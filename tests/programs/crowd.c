/* crowd PROCESSES THREADS STACKS DEPTH: each process has that many sleeping threads, and the first
 * also spins through that many distinct stacks of that depth. */
#include "workload.h"

#include <signal.h>

FRAME static void by_left(unsigned long path, long depth);
FRAME static void by_right(unsigned long path, long depth);

#define STEP(path, depth)                                                                          \
    if ((depth) == 0)                                                                              \
        BURN(20000);                                                                               \
    else                                                                                           \
        ((path)&1 ? by_left : by_right)((path) >> 1, (depth)-1)

FRAME static void by_left(unsigned long path, long depth) {
    STEP(path, depth);
}

FRAME static void by_right(unsigned long path, long depth) {
    STEP(path, depth);
}

FRAME static void *rest(void *unused) {
    while (pause())
        continue;
    return unused;
}

int main(int argc, char **argv) {
    MUST(argc == 5);
    long numbers[4];
    for (int i = 0; i < 4; i++)
        numbers[i] = strtol(argv[i + 1], NULL, 10);

    int is_child = 0;
    for (long i = 1; i < numbers[0] && !is_child; i++)
        is_child = fork() == 0;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (long i = 0; i < numbers[1]; i++)
        start_thread(rest, NULL);
    if (is_child)
        rest(NULL);
    say("ready");
    for (unsigned long turn = 0;; turn++)
        by_left(turn % (unsigned long)numbers[2], numbers[3]);
}
