#include "source/window_cut.h"

#include <sys/param.h>

#include "config/value.h"
#include "formats/time_text.h"
#include "source/window_seconds.h"

static const double notable_undated_share = 0.1;

struct share {
    size_t stack;
    double weight;
};

/* Damage may show only at the end of a file, so weights wait here until all is read. */
struct slice {
    struct folded_reader *reader;
    int64_t from; /* in seconds from the window's first */
    int64_t to;
    double scale;
    VECTOR(struct share) shares;
    double weight;
    double undated;
};

static void slice_clear(struct slice *slice) {
    VECTOR_CLEAR(&slice->shares);
}

static int take_line(void *data, const struct seconds_line *line) {
    struct slice *slice = data;
    uint64_t weight = second_runs_within(line->runs, slice->from, slice->to);
    if (weight > 0)
        VECTOR_PUSH(&slice->shares, (struct share){folded_reader_add(slice->reader, line->stack, 0),
                                                   (double)weight * slice->scale});
    return 0;
}

static int read_slice(struct slice *slice, struct window_seconds *seconds,
                      const struct profile_type *type, struct unit unit, struct error *error) {
    for (int kind = 0; kind < PROFILE_KIND_COUNT; kind++) {
        const struct listed_profile *part = &seconds->window->parts[TYPE_OF_KIND(kind)];
        if (!part->path || !profile_type_includes(type, PROFILE_TYPE(TYPE_OF_KIND(kind))))
            continue;
        if (!window_seconds_has(seconds, kind))
            return -ENODATA;
        slice->scale = unit_ratio(part->unit, unit);
        slice->weight += part->total * slice->scale;
        slice->undated += (double)seconds->head->kinds[kind].undated * slice->scale;
        int r = window_seconds_each_line(seconds, kind, take_line, slice, error);
        if (r < 0)
            return r;
    }
    return 0;
}

static bool leave_whole(struct cutter *cutter, const struct window_info *window,
                        const struct profile_type *type, int code, const struct error *error) {
    if (window->seconds_path && code != -ENODATA) {
        if (cutter->unreadable++ == 0)
            cutter->first_failure = *error;
    } else if (window->seconds_path || type->unit == UNIT_BYTES) {
        cutter->without_type++;
    } else {
        cutter->without_seconds++;
    }
    return false;
}

static bool splits_step(struct time_range window, struct time_range part, uint64_t step) {
    return (part.since != window.since && part.since % step != 0) ||
           (part.until != window.until && part.until % step != 0);
}

bool cutter_add(struct cutter *cutter, const struct window_info *window,
                const struct profile_type *type, struct unit unit, struct folded_reader *reader,
                struct profile *profile, struct time_range *taken) {
    struct time_range shared = time_range_clip(window->time, cutter->range);
    if (shared.since == window->time.since && shared.until == window->time.until)
        return false;

    CLEANUP(window_seconds_clear) struct window_seconds seconds = {0};
    struct second_span span = second_span_of(shared);
    int64_t from = span.first - second_span_of(window->time).first;
    CLEANUP(slice_clear) struct slice slice = {reader, from, from + span.count};
    struct error error;
    int r = window_seconds_open(&seconds, window, &error);
    if (r >= 0)
        r = read_slice(&slice, &seconds, type, unit, &error);
    if (r < 0)
        return leave_whole(cutter, window, type, r, &error);

    VECTOR_FOREACH (share, &slice.shares)
        profile_add_weight(profile, share->stack, share->weight);
    cutter->cut++;
    cutter->weight += slice.weight;
    cutter->undated += slice.undated;
    if (splits_step(window->time, shared, seconds.head->step * USEC_PER_SEC))
        cutter->longest_step = MAX(cutter->longest_step, seconds.head->step);
    *taken = shared;
    return true;
}

static void report_whole(const struct observer *observer, const char *name, size_t count,
                         const char *reason) {
    if (count > 0)
        observer_warn(observer, "%s: %zu %s taken whole, not cut to the second: %s", name, count,
                      count == 1 ? "window was" : "windows were", reason);
}

void cutter_report(const struct cutter *cutter, const char *name, const struct profile_type *type,
                   const struct observer *observer) {
    CLEANUP(freep) char *of_type = xasprintf("no seconds are kept of --type %s", type->name);
    report_whole(observer, name, cutter->without_seconds,
                 "no seconds were recorded, as with detail = off or an older stackd");
    report_whole(observer, name, cutter->without_type, of_type);
    report_whole(observer, name, cutter->unreadable, cutter->first_failure.text);
    if (cutter->longest_step > 1)
        observer_warn(observer,
                      "%s: the ends of the range are estimates, since detail was %s and weight is "
                      "spread evenly over each such step",
                      name, value_format_duration(cutter->longest_step * USEC_PER_SEC).text);
    if (cutter->undated > cutter->weight * notable_undated_share)
        observer_warn(observer,
                      "%s: %.0f%% of the weight in the windows that were cut has no known second, "
                      "and is spread evenly over its window",
                      name, 100 * cutter->undated / cutter->weight);
}

bool window_can_be_cut(const struct window_info *window, const struct profile_type *type) {
    return window->seconds_path && type->unit != UNIT_BYTES && window_info_holds(window, type);
}
