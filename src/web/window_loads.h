/* What a target's threads did in each second of one window, small enough to keep for a week. */
#pragma once

#include "formats/seconds.h"
#include "source/window_info.h"

enum series {
    SERIES_CPU,
    SERIES_OFFCPU,
    SERIES_WAKERS,
    SERIES_FIRST_STATE,
    SERIES_COUNT = SERIES_FIRST_STATE + WAIT_STATE_COUNT,
};

const char *series_name(enum series series);

/* Microseconds of the threads' time. */
struct second_load {
    float of[SERIES_COUNT];
};

/* What it takes to read a window's seconds without parsing its metadata again. */
struct loads_key {
    bool has_seconds;
    double usec_per_sample;
    double totals[SERIES_FIRST_STATE]; /* in each file's unit */
};

struct loads_key loads_key_of(const struct window_info *window);
/* One for each second of second_span_of(time), which the caller frees; or NULL if the file at
 * `path` cannot be read, or is not that window's. */
struct second_load *window_loads_read(const char *path, struct time_range time,
                                      const struct loads_key *key);
