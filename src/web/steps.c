#include "web/steps.h"

#include <math.h>
#include <sys/param.h>

#include "config/value.h"
#include "formats/time_text.h"
#include "util/text.h"

enum {
    MOST_STEPS = 100000, /* a day of 25 hours, by the second */
    DEFAULT_POINTS = 2000,
    DAY = 24 * 3600,
    LONGEST_STEP = 366 * DAY,
};

struct load {
    double covered; /* microseconds, as are the rest */
    double of[SERIES_COUNT];
};

struct steps {
    uint64_t first; /* seconds since 1970 */
    uint64_t step;
    size_t count;
    struct time_range range; /* of whole seconds */
    unsigned wanted;         /* a bit for each series */
    bool peak;

    struct load *sums;
    struct second_load *peaks; /* in threads */
    VECTOR(struct time_range) spread;

    /* Two windows may share a second, so it is whole only once the next one comes. */
    uint64_t open_second;
    struct load open;
};

void steps_free(struct steps *steps) {
    if (!steps)
        return;
    free(steps->sums);
    free(steps->peaks);
    VECTOR_CLEAR(&steps->spread);
    free(steps);
}

static void add_load(struct load *sum, const struct load *load) {
    sum->covered += load->covered;
    for (int series = 0; series < SERIES_COUNT; series++)
        sum->of[series] += load->of[series];
}

/* A peak is of a whole second, so that one sample in a window's last millisecond makes none. */
static void raise_peaks(struct second_load *peaks, const struct load *load) {
    double per_time = 1 / MAX(load->covered, (double)USEC_PER_SEC);
    for (int series = 0; series < SERIES_COUNT; series++)
        peaks->of[series] = MAX(peaks->of[series], (float)(load->of[series] * per_time));
}

static void close_second(struct steps *steps) {
    if (steps->open.covered == 0)
        return;
    size_t index = (steps->open_second - steps->first) / steps->step;
    add_load(&steps->sums[index], &steps->open);
    if (steps->peak)
        raise_peaks(&steps->peaks[index], &steps->open);
    steps->open = (struct load){0};
}

static void add_seconds(struct steps *steps, const struct window_summary *window,
                        const struct second_load *loads) {
    struct second_span span = second_span_of(time_range_clip(window->time, steps->range));
    struct second_span all = second_span_of(window->time);
    uint64_t from = (uint64_t)(span.first - all.first);
    for (uint64_t i = from; i < MIN(from + span.count, all.count); i++) {
        uint64_t second = (uint64_t)all.first + i;
        if (second != steps->open_second)
            close_second(steps);
        steps->open_second = second;
        steps->open.covered += (double)(MIN(window->time.until, (second + 1) * USEC_PER_SEC) -
                                        MAX(window->time.since, second * USEC_PER_SEC));
        for (int series = 0; series < SERIES_COUNT; series++)
            steps->open.of[series] += loads[i].of[series];
    }
}

static struct load share_of(const struct window_summary *window, uint64_t time) {
    double share = (double)time / (double)(window->time.until - window->time.since);
    struct load load = {(double)time};
    load.of[SERIES_CPU] = window->cpu * share;
    load.of[SERIES_OFFCPU] = window->key.totals[SERIES_OFFCPU] * share;
    load.of[SERIES_WAKERS] = window->key.totals[SERIES_WAKERS] * share;
    for (int state = 0; state < WAIT_STATE_COUNT; state++)
        load.of[SERIES_FIRST_STATE + state] = window->states[state] * share;
    return load;
}

static void add_evenly(struct steps *steps, const struct window_summary *window) {
    struct time_range time = time_range_clip(window->time, steps->range);
    for (uint64_t at = time.since, end; at < time.until; at = end) {
        size_t index = (at / USEC_PER_SEC - steps->first) / steps->step;
        end = MIN(time.until, (steps->first + (index + 1) * steps->step) * USEC_PER_SEC);
        struct load load = share_of(window, end - at);
        add_load(&steps->sums[index], &load);
        if (steps->peak)
            raise_peaks(&steps->peaks[index], &load);
    }

    /* One with no process has nothing to spread. */
    if (!window->types)
        return;
    size_t count = steps->spread.count;
    if (count > 0 && steps->spread.items[count - 1].until >= time.since)
        time_range_extend(&steps->spread.items[count - 1], time);
    else
        VECTOR_PUSH(&steps->spread, time);
}

static void add_window(void *data, const struct window_summary *window,
                       const struct second_load *loads) {
    if (loads)
        add_seconds(data, window, loads);
    else
        add_evenly(data, window);
}

static int read_series(const char *names, unsigned *wanted, struct error *error) {
    *wanted = names ? 0 : ~0U;
    CLEANUP(freep) char *copy = names ? xstrdup(names) : NULL;
    for (char *rest = copy, *name; (name = strsep(&rest, ","));) {
        int series = 0;
        while (series < SERIES_COUNT && !text_equal(name, series_name(series)))
            series++;
        if (series == SERIES_COUNT)
            return error_set(error, -EINVAL,
                             "there is no series '%.40s'; they are cpu, offcpu, wakers, sleep, "
                             "uninterruptible, stopped and runqueue",
                             name);
        *wanted |= 1U << series;
    }
    return 0;
}

static size_t count_steps(struct time_range range, uint64_t step) {
    if (range.until <= range.since)
        return 0;
    return (range.until / USEC_PER_SEC - 1) / step - range.since / USEC_PER_SEC / step + 1;
}

static uint64_t shortest_round_step(struct time_range range, size_t most) {
    static const uint64_t round[] = {1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600};
    for (size_t i = 0; i < COUNT_OF(round); i++)
        if (count_steps(range, round[i]) <= most)
            return round[i];
    uint64_t step = 3 * 3600;
    while (count_steps(range, step) > most)
        step *= 2;
    return step;
}

static int read_step(const struct request *request, const char *text, struct steps *steps,
                     struct error *error) {
    double points = DEFAULT_POINTS;
    int r = request_number(request, "points", 2, MOST_STEPS, &points, error);
    if (r < 0)
        return r;
    uint64_t length = shortest_round_step(steps->range, (size_t)points) * USEC_PER_SEC;
    if (!text_equal(text, "auto") &&
        (value_parse_duration(text, &length, NULL) < 0 || length == 0 || length % USEC_PER_SEC ||
         length > LONGEST_STEP * USEC_PER_SEC))
        return error_set(error, -EINVAL,
                         "step must be auto, or whole seconds up to a year, such as 1s or 5m, "
                         "not '%.40s'",
                         text);
    steps->step = length / USEC_PER_SEC;
    steps->first = steps->range.since / USEC_PER_SEC / steps->step * steps->step;
    steps->count = count_steps(steps->range, steps->step);
    if (steps->count > MOST_STEPS)
        return error_set(error, -E2BIG,
                         "that is %zu steps, and the most is %d; give a longer step, or a shorter "
                         "range",
                         steps->count, MOST_STEPS);
    return 0;
}

int steps_ask(const struct request *request, struct time_range range, struct time_range extent,
              struct steps **steps, struct error *error) {
    const char *step = request_parameter(request, "step");
    if (!step)
        return 0;
    CLEANUP(steps_freep) struct steps *new = NEW(struct steps);
    struct second_span all = second_span_of(extent);
    if (time_range_is_set(extent))
        new->range =
            time_range_clip((struct time_range){(uint64_t)all.first * USEC_PER_SEC,
                                                ((uint64_t)all.first + all.count) * USEC_PER_SEC},
                            time_range_in_seconds(range));
    new->peak = request_flag(request, "peak");
    int r = read_series(request_parameter(request, "series"), &new->wanted, error)
                ?: read_step(request, step, new, error);
    if (r < 0)
        return r;

    new->sums = xcalloc(new->count, sizeof(*new->sums));
    new->peaks = xcalloc(new->peak ? new->count : 0, sizeof(*new->peaks));
    if (new->count > 0)
        history_each_window(request->site->history, request->target, new->range, add_window, new);
    close_second(new);
    *steps = TAKE(new);
    return 0;
}

/* A day has half a million numbers, too many for JSON values or for printf. */
static void write_item(FILE *stream, size_t index, double value) {
    char digits[24];
    char *start = digits + sizeof(digits);
    uint64_t number = (uint64_t)MIN(value + 0.5, 0x1p53);
    do
        *--start = (char)('0' + number % 10);
    while (number /= 10);
    if (index > 0)
        *--start = ',';
    fwrite_unlocked(start, 1, (size_t)(digits + sizeof(digits) - start), stream);
}

static void write_series(const struct steps *steps, const char *key, bool peak, FILE *stream) {
    fprintf(stream, ",\"%s\":{", key);
    const char *comma = "";
    for (int series = 0; series < SERIES_COUNT; series++) {
        if (!(steps->wanted & 1U << series))
            continue;
        fprintf(stream, "%s\"%s\":[", comma, series_name(series));
        for (size_t i = 0; i < steps->count; i++) {
            double mean = steps->sums[i].of[series] / MAX(steps->sums[i].covered, 1);
            write_item(stream, i, 1000 * (peak ? MAX(mean, steps->peaks[i].of[series]) : mean));
        }
        fputc(']', stream);
        comma = ",";
    }
    fputc('}', stream);
}

void steps_write_json(const struct steps *steps, FILE *stream) {
    fprintf(stream, "{\"since\":%ju,\"step\":%ju,\"covered\":[", (uintmax_t)steps->first * 1000,
            (uintmax_t)steps->step * 1000);
    for (size_t i = 0; i < steps->count; i++)
        write_item(stream, i, steps->sums[i].covered / USEC_PER_MSEC);
    fputs("],\"spread\":[", stream);
    VECTOR_FOREACH (range, &steps->spread)
        fprintf(stream, "%s{\"since\":%ju,\"until\":%ju}", range == steps->spread.items ? "" : ",",
                (uintmax_t)(range->since / USEC_PER_MSEC),
                (uintmax_t)(range->until / USEC_PER_MSEC));
    fputc(']', stream);
    write_series(steps, "mean", false, stream);
    if (steps->peak)
        write_series(steps, "peak", true, stream);
    fputc('}', stream);
}
