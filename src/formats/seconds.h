/* What the reader and the writer of a window's seconds share. stackd-profiles(5) has the format.
 * Its text has no blank, so that no tool that a wildcard hands it to takes it for folded stacks. */
#pragma once

#include "profile/kind.h"
#include "profile/selection.h"
#include "profile/wait_state.h"
#include "util/clock.h"

#define SECONDS_MAGIC "stackd-seconds"
#define SECONDS_VERSION 1
#define SECONDS_MAX_COUNT (1U << 20) /* 12 days */
#define SECONDS_MAX_TEXT ((size_t)256 << 20)

/* The seconds of the wall clock that a window touches. It may have only part of the first and of
 * the last, and the windows next to it the rest. */
struct second_span {
    int64_t first; /* since the epoch */
    uint32_t count;
};

/* Of a window's start and end, to the millisecond, as its metadata has them. */
static inline struct second_span second_span_of(struct time_range window) {
    uint64_t first = window.since / USEC_PER_SEC;
    uint64_t end = (window.until + USEC_PER_SEC - USEC_PER_MSEC) / USEC_PER_SEC;
    uint64_t count = end > first ? end - first : 1;
    return (struct second_span){(int64_t)first, count < UINT32_MAX ? (uint32_t)count : UINT32_MAX};
}

/* Seconds in a row that weigh the same. */
struct second_run {
    uint32_t first; /* 0 is the window's first second */
    uint32_t count;
    uint64_t each;
};

typedef VECTOR(struct second_run) second_run_list;

/* Sums runs by the second, in time that does not depend on their length. Until it is finished,
 * `sums`, which has one item more than there are seconds, holds differences. */
static inline void second_sums_add(uint64_t *sums, const second_run_list *runs) {
    VECTOR_FOREACH (run, runs) {
        sums[run->first] += run->each;
        sums[run->first + run->count] -= run->each;
    }
}

static inline void second_sums_finish(uint64_t *sums, uint32_t count) {
    for (uint32_t second = 1; second < count; second++)
        sums[second] += sums[second - 1];
}
