/* Finds where a series leaves its usual level: for a while, or for good. */
#pragma once

#include "explain/series.h"
#include "profile/selection.h"

/* How far above its usual level a series must be: both so many threads, and so many times. */
struct rise_needed {
    double threads;
    double ratio;
};

struct episode {
    struct time_range time;    /* estimated within its first and last second */
    struct time_range seconds; /* all that it touches */
    bool is_ongoing;
    double usual;
    double level;
    double excess;   /* seconds of threads' time above the usual */
    uint64_t period; /* at which its like comes back, or 0 */
    size_t repeats;  /* others that it stands for */
};

typedef VECTOR(struct episode) episode_list;

/* Fills an empty list with those that overlap `range`, the greatest first, and no repeats. */
void episodes_find(const time_axis *axis, const series *steps, struct rise_needed needed,
                   struct time_range range, episode_list *episodes);
/* Likewise. A shift may be downwards, and lasts until the next. */
void episodes_find_shifts(const time_axis *axis, const series *steps, struct time_range range,
                          episode_list *episodes);

size_t episode_second_count(const struct episode *episode);
