/* What happened in each second of one window. For a range, go through a catalog's windows:
 *
 *     VECTOR_FOREACH (window, &catalog.windows) {
 *         CLEANUP(window_seconds_clear) struct window_seconds seconds = {0};
 *         if (window_seconds_open(&seconds, window, &error) < 0)
 *             continue;
 *         const struct seconds_head *head = seconds.head;
 *         const uint64_t *samples = head->kinds[PROFILE_CPU].totals;    (or NULL)
 *         const uint64_t *asleep = head->states[WAIT_SLEEP];            (or NULL)
 *         ... item i, of head->span.count, is the second head->span.first + i ...
 *     }
 *
 * Opening reads only the totals, a block of one file. Weights are whole, and in the unit of the
 * window's folded file: window->parts[TYPE_CPU].unit gives the microseconds in a sample. Windows
 * seldom start on a whole second, so two may each have a part of one: add them up by the second,
 * and take rates over window_time_in_second. Nothing is shared, so threads may each read their own.
 */
#pragma once

#include "formats/seconds_read.h"
#include "source/window_info.h"

struct window_seconds {
    const struct window_info *window;
    const struct seconds_head *head;
    struct seconds_reader *reader;
};

/* Fails with -ENODATA if the window never had seconds, -ENOENT if their file is missing, and
 * -EBADMSG if it is damaged or disagrees with the metadata. All errors here name their file.
 * `window` must outlive `seconds`. */
int window_seconds_open(struct window_seconds *seconds, const struct window_info *window,
                        struct error *error);
void window_seconds_clear(struct window_seconds *seconds);

/* Whether it has the kind both by the second and as a folded file. */
bool window_seconds_has(const struct window_seconds *seconds, enum profile_kind kind);
/* How many microseconds of that second, since the epoch, the window covers. */
uint64_t window_time_in_second(const struct window_info *window, int64_t second);

/* One line of a folded file. It lasts only for the call that it is given to. */
struct seconds_line {
    size_t number;     /* from 0 */
    struct span stack; /* "a;b;c", with a NUL after it; empty from window_seconds_each_row */
    uint64_t total;
    const second_run_list *runs; /* in order, none of weight 0, counted from head->span.first */
};

/* A negative errno ends the reading, and is returned with `error` as it was. */
typedef int (*seconds_line_fn)(void *data, const struct seconds_line *line);

/* Calls `visit` for each line of the kind's folded file, in order; for none if the window lacks the
 * kind. Damage may show only at the end, so after a failure discard what was visited. To turn a
 * stack into frames quickly, see folded_reader_add. */
int window_seconds_each_line(struct window_seconds *seconds, enum profile_kind kind,
                             seconds_line_fn visit, void *data, struct error *error);
/* The same without the stacks, so without reading the folded file, which is most of the time that
 * it takes. With a NULL `visit` it only checks the rows. */
int window_seconds_each_row(struct window_seconds *seconds, enum profile_kind kind,
                            seconds_line_fn visit, void *data, struct error *error);

/* The weight of `runs` in the seconds [from, to), counted as theirs are. */
uint64_t second_runs_within(const second_run_list *runs, int64_t from, int64_t to);
