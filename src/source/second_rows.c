#include "source/second_rows.h"

#include <sys/param.h>

#include "formats/time_text.h"
#include "source/cut_notes.h"
#include "source/window_seconds.h"
#include "util/compare.h"
#include "util/json_value.h"

static struct second_row whole_row(const struct window_info *window) {
    struct second_row row = {
        .window = window,
        .time = window->time,
        .length = window->time.until - window->time.since,
        .is_whole_window = true,
        .has_process = window->process_count > 0,
        .has_cpu = window->parts[TYPE_CPU].path != NULL,
        .has_states = window->has_states,
        .cpu = window_info_cpu_microseconds(window),
    };
    memcpy(row.states, window->states, sizeof(row.states));
    return row;
}

/* `head` is NULL for a window with no profile. */
static struct second_row row_of(const struct window_info *window, const struct seconds_head *head,
                                int64_t second) {
    uint64_t since = (uint64_t)second * USEC_PER_SEC;
    struct second_row row = {
        .window = window,
        .time = time_range_clip(window->time, (struct time_range){since, since + USEC_PER_SEC}),
        .length = window_time_in_second(window, second),
        .has_process = window->process_count > 0,
        .has_cpu = head && head->kinds[PROFILE_CPU].totals && window->parts[TYPE_CPU].path,
        .has_states = head && head->states[0],
    };
    if (row.has_cpu)
        row.cpu = (double)head->kinds[PROFILE_CPU].totals[second - head->span.first] *
                  window->parts[TYPE_CPU].unit.usec_per_weight;
    for (int state = 0; row.has_states && state < WAIT_STATE_COUNT; state++)
        row.states[state] = (double)head->states[state][second - head->span.first];
    return row;
}

static void add_seconds(second_row_list *rows, const struct window_info *window,
                        const struct seconds_head *head, struct time_range range) {
    struct second_span all = second_span_of(window->time);
    struct second_span part = second_span_of(time_range_clip(window->time, range));
    int64_t end = MIN(part.first + part.count, all.first + all.count);
    for (int64_t second = part.first; second < end; second++)
        VECTOR_PUSH(rows, row_of(window, head, second));
}

static void add_window(second_row_list *rows, const struct window_info *window,
                       struct time_range range, struct cut_notes *notes) {
    const struct profile_type *wall = PROFILE_TYPE(TYPE_WALL);
    if (!window_info_holds(window, wall) &&
        second_span_of(window->time).count <= SECONDS_MAX_COUNT) {
        add_seconds(rows, window, NULL, range);
        return;
    }
    CLEANUP(window_seconds_clear) struct window_seconds seconds = {0};
    struct error error;
    if (window_seconds_open(&seconds, window, &error) < 0) {
        cut_notes_add_whole(notes, window, wall, &error);
        VECTOR_PUSH(rows, whole_row(window));
        return;
    }
    cut_notes_add_cut(notes, seconds.head, wall, true);
    add_seconds(rows, window, seconds.head, range);
}

static int compare_seconds(const struct second_row *a, const struct second_row *b) {
    return COMPARE(a->time.since / USEC_PER_SEC, b->time.since / USEC_PER_SEC)
               ?: strcmp(a->window->host, b->window->host)
               ?: strcmp(a->window->target, b->window->target);
}

static int compare_rows(const void *first, const void *second) {
    const struct second_row *a = first;
    const struct second_row *b = second;
    return compare_seconds(a, b) ?: COMPARE(a->window, b->window);
}

/* Recordings into one folder may overlap, and then each keeps its own row. */
static bool continues(const struct second_row *row, const struct second_row *next) {
    return !row->is_whole_window && !next->is_whole_window && compare_seconds(row, next) == 0 &&
           row->time.until <= next->time.since;
}

static void absorb(struct second_row *row, const struct second_row *next) {
    row->time.until = next->time.until;
    row->length += next->length;
    row->has_process |= next->has_process;
    row->has_cpu |= next->has_cpu;
    row->has_states |= next->has_states;
    row->cpu += next->cpu;
    for (int state = 0; state < WAIT_STATE_COUNT; state++)
        row->states[state] += next->states[state];
}

static void sort_and_join(second_row_list *rows) {
    if (rows->count > 0)
        qsort(rows->items, rows->count, sizeof(*rows->items), compare_rows);
    size_t kept = 0;
    VECTOR_FOREACH (row, rows)
        if (kept > 0 && continues(&rows->items[kept - 1], row))
            absorb(&rows->items[kept - 1], row);
        else
            rows->items[kept++] = *row;
    rows->count = kept;
}

void second_rows_load(const struct catalog *catalog, const char *name, second_row_list *rows) {
    struct cut_notes notes = {0};
    VECTOR_FOREACH (window, &catalog->windows)
        add_window(rows, window, catalog->range, &notes);
    sort_and_join(rows);
    cut_notes_report(&notes, name, PROFILE_TYPE(TYPE_WALL), catalog->observer);
}

double second_row_threads(const struct second_row *row, double microseconds) {
    return row->length > 0 ? microseconds / (double)row->length : 0;
}

json_t *second_row_to_json(const struct second_row *row) {
    return json_pack("{so so ss ss sb so? so? so?}", "start", json_time(row->time.since), "end",
                     json_time(row->time.until), "host", row->window->host, "target",
                     row->window->target, "whole_window", row->is_whole_window, "cpu_percent",
                     row->has_cpu ? json_weight(100 * second_row_threads(row, row->cpu)) : NULL,
                     "cpu_microseconds", row->has_cpu ? json_weight(row->cpu) : NULL,
                     "wait_microseconds", row->has_states ? states_to_json(row->states) : NULL);
}
