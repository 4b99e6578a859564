#include "source/window_cut.h"

#include "formats/time_text.h"
#include "source/window_seconds.h"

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
            return error_set(error, -EBADMSG, "%s: it has nothing of %s",
                             seconds->window->seconds_path, profile_kind_name(kind));
        slice->scale = unit_ratio(part->unit, unit);
        int r = window_seconds_each_line(seconds, kind, take_line, slice, error);
        if (r < 0)
            return r;
    }
    return 0;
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
    if (r < 0) {
        cut_notes_add_whole(&cutter->notes, window, type, &error);
        return false;
    }

    VECTOR_FOREACH (share, &slice.shares)
        profile_add_weight(profile, share->stack, share->weight);
    cut_notes_add_cut(&cutter->notes, seconds.head, type,
                      splits_step(window->time, shared, seconds.head->step * USEC_PER_SEC));
    *taken = shared;
    return true;
}
