/* A number of threads for each second that a target's windows cover. */
#pragma once

#include <stdint.h>

#include "util/vector.h"

/* Those seconds, since the epoch and in order. Series count in its items, so gaps cost nothing. */
typedef VECTOR(int64_t) time_axis;

struct series_step {
    uint32_t at;
    float level; /* until the next step */
};

/* A zeroed one is 0 throughout. Small changes are not kept, so an idle pool takes no room. */
typedef VECTOR(struct series_step) series;

/* `at` is no earlier than the end of what was added before. */
void series_add(series *steps, size_t at, const double *levels, size_t count);
double series_peak(const series *steps);
/* Over the first `count` seconds, beyond which nothing was added. */
double series_least(const series *steps, size_t count);
/* The caller frees the `count` levels. */
float *series_expand(const series *steps, size_t count);

/* The level that `share` of them do not exceed. Reorders them; `count` is not 0. */
double levels_quantile(float *levels, size_t count, double share);
