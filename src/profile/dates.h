/* When one stack's weight fell: runs of wall-clock seconds, in order, that do not overlap. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct dated_run {
    uint32_t first; /* seconds since the epoch */
    uint32_t count;
    double each; /* the weight of each of its seconds */
};

/* A zeroed one is empty. */
struct dates {
    struct dated_run *runs;
    uint32_t count;
    uint32_t capacity;
};

/* Adds to what those seconds have already. */
void dates_add_run(struct dates *dates, struct dated_run run);
/* Spreads `weight` evenly over [from, to), in microseconds since the epoch. Unless `to` is later,
 * all of it falls at `from`. */
void dates_add(struct dates *dates, uint64_t from, uint64_t to, double weight);
void dates_scale(struct dates *dates, double scale);
double dates_total(const struct dates *dates);
size_t dates_bytes(const struct dates *dates);
void dates_clear(struct dates *dates);
