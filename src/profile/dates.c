#include "profile/dates.h"

#include <string.h>

#include "util/alloc.h"
#include "util/clock.h"

#define LATEST_TIME ((uint64_t)(UINT32_MAX - 1) * USEC_PER_SEC)

enum {
    MALLOC_OVERHEAD = 16
};

static uint32_t end_of(const struct dated_run *run) {
    return run->first + run->count;
}

/* The index of the first run that ends after `second`. */
static uint32_t find(const struct dates *dates, uint32_t second) {
    uint32_t low = 0;
    uint32_t high = dates->count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (end_of(&dates->runs[middle]) > second)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static void insert(struct dates *dates, uint32_t at, struct dated_run run) {
    if (dates->count == dates->capacity) {
        dates->capacity += dates->capacity / 2 + 1;
        dates->runs = xreallocarray(dates->runs, dates->capacity, sizeof(*dates->runs));
    }
    memmove(dates->runs + at + 1, dates->runs + at, (dates->count++ - at) * sizeof(*dates->runs));
    dates->runs[at] = run;
}

/* Makes the run at `at` end at `second`, and the rest of it the next. */
static void split(struct dates *dates, uint32_t at, uint32_t second) {
    struct dated_run rest = dates->runs[at];
    dates->runs[at].count = second - rest.first;
    rest.count -= dates->runs[at].count;
    rest.first = second;
    insert(dates, at + 1, rest);
}

void dates_add_run(struct dates *dates, struct dated_run run) {
    uint32_t end = end_of(&run);
    uint32_t second = run.first;
    uint32_t at = find(dates, second);
    if (at < dates->count && dates->runs[at].first < second)
        split(dates, at++, second);
    for (; second < end; second = end_of(&dates->runs[at++])) {
        uint32_t next = at < dates->count ? dates->runs[at].first : end;
        if (next > second) {
            uint32_t count = (next < end ? next : end) - second;
            insert(dates, at, (struct dated_run){second, count, run.each});
            continue;
        }
        if (end_of(&dates->runs[at]) > end)
            split(dates, at, end);
        dates->runs[at].each += run.each;
    }
}

void dates_add(struct dates *dates, uint64_t from, uint64_t to, double weight) {
    from = from < LATEST_TIME ? from : LATEST_TIME;
    to = to < LATEST_TIME ? to : LATEST_TIME;
    uint32_t first = (uint32_t)(from / USEC_PER_SEC);
    if (to <= (first + 1ULL) * USEC_PER_SEC) {
        dates_add_run(dates, (struct dated_run){first, 1, weight});
        return;
    }
    double rate = weight / (double)(to - from);
    uint32_t last = (uint32_t)(to / USEC_PER_SEC);
    if (from % USEC_PER_SEC) {
        double head = (double)(USEC_PER_SEC - from % USEC_PER_SEC);
        dates_add_run(dates, (struct dated_run){first++, 1, rate * head});
    }
    if (last > first)
        dates_add_run(dates, (struct dated_run){first, last - first, rate * USEC_PER_SEC});
    if (to % USEC_PER_SEC)
        dates_add_run(dates, (struct dated_run){last, 1, rate * (double)(to % USEC_PER_SEC)});
}

void dates_scale(struct dates *dates, double scale) {
    for (uint32_t i = 0; i < dates->count; i++)
        dates->runs[i].each *= scale;
}

double dates_total(const struct dates *dates) {
    double total = 0;
    for (uint32_t i = 0; i < dates->count; i++)
        total += dates->runs[i].each * dates->runs[i].count;
    return total;
}

size_t dates_bytes(const struct dates *dates) {
    return dates->runs ? dates->capacity * sizeof(*dates->runs) + MALLOC_OVERHEAD : 0;
}

void dates_clear(struct dates *dates) {
    free(dates->runs);
    *dates = (struct dates){0};
}
