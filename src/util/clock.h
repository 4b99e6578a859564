/* Times and durations. In user space they are microseconds unless a name says otherwise. */
#pragma once

#include <stdint.h>
#include <time.h>

#define NSEC_PER_USEC UINT64_C(1000)
#define USEC_PER_MSEC UINT64_C(1000)
#define USEC_PER_SEC UINT64_C(1000000)
#define NSEC_PER_SEC UINT64_C(1000000000)

static inline uint64_t clock_now(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * USEC_PER_SEC + (uint64_t)now.tv_nsec / NSEC_PER_USEC;
}

static inline struct timespec timespec_of(uint64_t time) {
    return (struct timespec){(time_t)(time / USEC_PER_SEC),
                             (long)(time % USEC_PER_SEC * NSEC_PER_USEC)};
}
