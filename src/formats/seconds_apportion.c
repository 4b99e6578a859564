#include "formats/seconds_apportion.h"

#include <math.h>
#include <sys/param.h>

/* Dates and weights are rounded apart from each other, and a difference this small is only that. */
#define NEGLIGIBLE_SHARE 1e-6

/* Spreads `weight` over the whole steps that hold the seconds [from, to), inside the window. */
static void add_to_steps(struct apportioner *apportioner, uint64_t from, uint64_t to,
                         double weight) {
    struct time_range window = apportioner->window;
    uint64_t step = apportioner->step;
    dates_add(&apportioner->fitted, MAX(from / step * step * USEC_PER_SEC, window.since),
              MIN(roundup(to, step) * USEC_PER_SEC, window.until), weight);
}

/* The seconds [from, to) are the window's. */
static void add_inside(struct apportioner *apportioner, uint64_t from, uint64_t to, double each) {
    if (apportioner->step == 1) {
        dates_add_run(&apportioner->fitted,
                      (struct dated_run){(uint32_t)from, (uint32_t)(to - from), each});
        return;
    }
    /* Its first step and its last, which it may not fill, and those between. */
    uint64_t step = apportioner->step;
    uint64_t second_step = MIN((from / step + 1) * step, to);
    uint64_t edges[] = {from, second_step, MAX((to - 1) / step * step, second_step), to};
    for (size_t i = 0; i + 1 < COUNT_OF(edges); i++)
        if (edges[i] < edges[i + 1])
            add_to_steps(apportioner, edges[i], edges[i + 1],
                         each * (double)(edges[i + 1] - edges[i]));
}

static void fit_run(struct apportioner *apportioner, struct second_span span,
                    struct dated_run run) {
    uint64_t first = (uint64_t)span.first;
    uint64_t end = first + span.count;
    uint64_t from = run.first;
    uint64_t to = from + run.count;
    if (from < first)
        add_inside(apportioner, first, first + 1, run.each * (double)(MIN(to, first) - from));
    if (MAX(from, first) < MIN(to, end))
        add_inside(apportioner, MAX(from, first), MIN(to, end), run.each);
    if (to > end)
        add_inside(apportioner, end - 1, end, run.each * (double)(to - MAX(from, end)));
}

static void append(second_run_list *runs, struct second_run run) {
    if (run.count == 0 || run.each == 0)
        return;
    struct second_run *last = runs->count > 0 ? &runs->items[runs->count - 1] : NULL;
    if (last && last->each == run.each && last->first + last->count == run.first)
        last->count += run.count;
    else
        VECTOR_PUSH(runs, run);
}

/* What does not divide goes, one each, to the seconds after those that got the last remainder. */
static void divide(struct apportioner *apportioner, uint32_t first, uint32_t count,
                   uint64_t weight) {
    uint32_t remainder = (uint32_t)(weight % count);
    uint32_t start = (uint32_t)(apportioner->remainders % count);
    uint32_t end = MIN(start + remainder, count);
    uint32_t edges[] = {0, start + remainder - end, start, end, count};
    for (size_t i = 0; i + 1 < COUNT_OF(edges); i++)
        append(&apportioner->runs, (struct second_run){first + edges[i], edges[i + 1] - edges[i],
                                                       weight / count + (i % 2 == 0)});
    apportioner->remainders += remainder;
}

/* From which fraction a line rounds up. Multiples of the golden ratio cover all fractions evenly.
 * It is never so near a whole number that an error in the last digit could move a sample. */
static double dither(uint64_t line) {
    return 0.001 + 0.998 * fmod((double)line * 0.6180339887498949, 1);
}

const second_run_list *apportion(struct apportioner *apportioner, const struct dates *dates,
                                 uint64_t count) {
    struct second_span span = second_span_of(apportioner->window);
    struct dates *fitted = &apportioner->fitted;
    fitted->count = 0;
    for (uint32_t i = 0; i < dates->count; i++)
        if (dates->runs[i].each > 0)
            fit_run(apportioner, span, dates->runs[i]);
    double undated = (double)count - dates_total(fitted);
    if (undated > (double)count * NEGLIGIBLE_SHARE) {
        dates_add(fitted, apportioner->window.since, apportioner->window.until, undated);
        apportioner->undated += undated;
    }

    double scale = (double)count / dates_total(fitted);
    double exact = dither(++apportioner->lines);
    uint64_t given = 0;
    apportioner->runs.count = 0;
    for (uint32_t i = 0; i < fitted->count; i++) {
        const struct dated_run *run = &fitted->runs[i];
        exact += run->each * run->count * scale;
        uint64_t due = i + 1 < fitted->count ? MIN((uint64_t)exact, count) : count;
        divide(apportioner, (uint32_t)(run->first - span.first), run->count, due - given);
        given = due;
    }
    return &apportioner->runs;
}

void apportioner_clear(struct apportioner *apportioner) {
    dates_clear(&apportioner->fitted);
    VECTOR_CLEAR(&apportioner->runs);
}
