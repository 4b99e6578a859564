/* What the workloads share. Each prints "ready" once it is set up, and runs until it is killed. */
#pragma once

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

/* A function that keeps its name and its frame: never inlined, cloned, merged or left by a jump. */
#ifdef __clang__
#define FRAME __attribute__((noinline, disable_tail_calls))
#else
#define FRAME __attribute__((noipa, optimize("no-optimize-sibling-calls")))
#endif

#define MUST(condition)                                                                            \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            perror(#condition);                                                                    \
            exit(1);                                                                               \
        }                                                                                          \
    } while (0)

/* Uses the CPU for about a nanosecond a round. A macro, so that it is not even an inlined frame. */
#define BURN(rounds)                                                                               \
    for (unsigned long left = (rounds), noise = 3; left > 0; left--)                               \
    __asm__ volatile("imul %0, %0" : "+r"(noise))

static inline void say(const char *line) {
    puts(line);
    fflush(stdout);
}

/* Blocks until the test sends a line. */
static inline void await_line(void) {
    char byte = 0;
    while (byte != '\n')
        if (read(STDIN_FILENO, &byte, 1) != 1)
            exit(0);
}

static inline void name_thread(const char *name) {
    MUST(prctl(PR_SET_NAME, name) == 0);
}

static inline pthread_t start_thread(void *(*run)(void *), void *argument) {
    pthread_t thread;
    MUST(pthread_create(&thread, NULL, run, argument) == 0);
    return thread;
}

static inline double seconds_of(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}
