/* One target's whole stacks during an episode, beside the same just before it. */
#pragma once

#include "explain/activity.h"
#include "explain/episodes.h"
#include "explain/subject.h"

/* Mean numbers of threads. */
struct levels {
    double during;
    double usual;
};

static inline double levels_gain(struct levels levels) {
    return levels.during - levels.usual;
}

static inline void levels_add(struct levels *sum, struct levels levels) {
    sum->during += levels.during;
    sum->usual += levels.usual;
}

struct contrast_line {
    struct activity activity;
    struct levels threads;
};

struct contrast_wake_up {
    struct activity waiter;
    enum waker_kind kind;
    struct activity waker;
    double seconds;       /* waited, towards the episode's end */
    double inner_seconds; /* the same without its edges, which ordinary waits share */
};

struct contrast {
    char *target;
    struct vocabulary *vocabulary;
    bool has_wakers;
    bool lacks_seconds; /* during the episode */
    VECTOR(struct contrast_line) lines;
    VECTOR(struct contrast_wake_up) wake_ups;
};

/* Whole seconds. */
struct contrast_times {
    struct time_range usual;
    struct time_range during;
    struct time_range ending; /* zero to leave the wakers out */
    struct time_range inner_ending;
};

struct contrast_times contrast_times_of(const struct episode *episode, bool with_wakers);

/* What cannot be read is left out: the survey has warned of it. `windows` is not empty. */
struct contrast *contrast_new(struct vocabulary *vocabulary, const window_refs *windows,
                              struct contrast_times times);
void contrast_free(struct contrast *contrast);
DEFINE_CLEANUP(struct contrast, contrast_free)

/* Whether the pool usually runs anything but `job`, which may be NO_NAME. */
bool contrast_has_other_work(const struct contrast *contrast, struct pool_name pool, uint32_t job);
