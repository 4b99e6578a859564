/* Usage: known_stack DEPTH [signal]
 * Prints its stack as libgcc's unwinder sees it, from the caller of `report` outwards, and stops.
 */
#include <execinfo.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    MAX_FRAMES = 4096
};

static int in_handler;
static volatile int returns; /* keeps calls from becoming jumps */

__attribute__((noinline)) static void report(int signal) {
    static void *frames[MAX_FRAMES];
    int count = backtrace(frames, MAX_FRAMES);
    for (int i = 1; i < count; i++)
        printf("%p\n", frames[i]);
    fclose(stdout);
    kill(getpid(), SIGSTOP);
    returns += signal;
}

__attribute__((noinline)) static void descend(long depth) {
    if (depth > 0)
        descend(depth - 1);
    else if (in_handler)
        raise(SIGUSR1);
    else
        report(0);
    returns++;
}

int main(int argc, char **argv) {
    in_handler = argc > 2;
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = report}, NULL);
    descend(argc > 1 ? strtol(argv[1], NULL, 10) : 0);
    return 0;
}
