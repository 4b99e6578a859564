#include "explain/series.h"

#include <math.h>

#define SMALL_CHANGE 0.02

void series_add(series *steps, size_t at, const double *levels, size_t count) {
    if (steps->count > 0 && steps->items[steps->count - 1].at == at)
        steps->count--;
    double kept = steps->count > 0 ? steps->items[steps->count - 1].level : 0;
    for (size_t i = 0; i < count; i++)
        if (fabs(levels[i] - kept) > SMALL_CHANGE * (0.5 + kept)) {
            kept = levels[i];
            VECTOR_PUSH(steps, (struct series_step){(uint32_t)(at + i), (float)kept});
        }
    if (kept > 0)
        VECTOR_PUSH(steps, (struct series_step){(uint32_t)(at + count), 0});
}

double series_peak(const series *steps) {
    float peak = 0;
    VECTOR_FOREACH (step, steps)
        peak = step->level > peak ? step->level : peak;
    return peak;
}

double series_least(const series *steps, size_t count) {
    if (steps->count == 0 || steps->items[0].at > 0)
        return 0;
    float least = steps->items[0].level;
    VECTOR_FOREACH (step, steps)
        if (step->at < count)
            least = fminf(least, step->level);
    return least;
}

float *series_expand(const series *steps, size_t count) {
    float *levels = xcalloc(count + 1, sizeof(*levels));
    for (size_t i = 0; i + 1 < steps->count; i++)
        for (size_t at = steps->items[i].at; at < steps->items[i + 1].at; at++)
            levels[at] = steps->items[i].level;
    return levels;
}

/* Hoare's selection. Sorting instead would take most of the time that a day needs. */
double levels_quantile(float *levels, size_t count, double share) {
    long wanted = lround(share * (double)(count - 1));
    for (long low = 0, high = (long)count - 1; low < high;) {
        float pivot = levels[wanted];
        long left = low;
        long right = high;
        while (left <= right) {
            while (levels[left] < pivot)
                left++;
            while (levels[right] > pivot)
                right--;
            if (left <= right) {
                float level = levels[left];
                levels[left++] = levels[right];
                levels[right--] = level;
            }
        }
        low = right < wanted ? left : low;
        high = left > wanted ? right : high;
    }
    return levels[wanted];
}
