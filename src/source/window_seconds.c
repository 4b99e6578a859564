#include "source/window_seconds.h"

#include <sys/param.h>

#include "formats/folded_read.h"
#include "source/directory.h"

static const struct listed_profile *part_of(const struct window_seconds *seconds,
                                            enum profile_kind kind) {
    return &seconds->window->parts[TYPE_OF_KIND(kind)];
}

bool window_seconds_has(const struct window_seconds *seconds, enum profile_kind kind) {
    return seconds->head->kinds[kind].totals && part_of(seconds, kind)->path;
}

static int check_against_metadata(const struct window_seconds *seconds, struct error *error) {
    struct second_span span = second_span_of(seconds->window->time);
    if (span.first != seconds->head->span.first || span.count != seconds->head->span.count)
        return error_set(error, -EBADMSG, "it is for another time than its window's");
    for (int kind = 0; kind < PROFILE_KIND_COUNT; kind++) {
        double total = (double)seconds->head->kinds[kind].total;
        const struct listed_profile *part = part_of(seconds, kind);
        if (window_seconds_has(seconds, kind) && total != part->total)
            return error_set(error, -EBADMSG, "it has %.0f %s of %s, but the metadata says %.0f",
                             total, unit_name(part->unit.kind), profile_kind_name(kind),
                             part->total);
    }
    return 0;
}

int window_seconds_open(struct window_seconds *seconds, const struct window_info *window,
                        struct error *error) {
    const char *path = window->seconds_path;
    if (!path)
        return error_set(error, -ENODATA, "%s: the window has no seconds", window->path);
    int fd = window_file_open(path);
    if (fd < 0)
        return directory_access_error(error, fd, path);

    struct window_seconds opened = {.window = window};
    struct error cause;
    int r = seconds_reader_new(fd, &opened.reader, &cause);
    if (r >= 0) {
        opened.head = seconds_reader_head(opened.reader);
        r = check_against_metadata(&opened, &cause);
    }
    if (r < 0) {
        window_seconds_clear(&opened);
        return error_set(error, r, "%s: %s", path, cause.text);
    }
    *seconds = opened;
    return 0;
}

void window_seconds_clear(struct window_seconds *seconds) {
    seconds_reader_free(seconds->reader);
    *seconds = (struct window_seconds){0};
}

uint64_t window_time_in_second(const struct window_info *window, int64_t second) {
    uint64_t from = MAX(window->time.since, (uint64_t)second * USEC_PER_SEC);
    uint64_t to = MIN(window->time.until, (uint64_t)(second + 1) * USEC_PER_SEC);
    return to > from ? to - from : 0;
}

/* Takes the folded file's next line, which must be `line`'s; or for NULL, must not exist. */
static int match_line(const struct window_seconds *seconds, enum profile_kind kind,
                      struct input *folded, struct seconds_line *line, struct error *error) {
    const char *path = part_of(seconds, kind)->path;
    struct span text;
    struct error cause;
    int r;
    while ((r = input_next_line(folded, &text, &cause)) > 0 && text.length == 0)
        ;
    if (r < 0)
        return error_set(error, r, "%s: %s", path, cause.text);
    if (r == 0 && !line)
        return 0;
    double count;
    if (r == 0 || !line || !folded_take_count(&text, &count) || count != (double)line->total)
        return error_set(error, -EBADMSG, "%s does not match %s at line %zu; was one edited?",
                         seconds->window->seconds_path, basename(path),
                         input_line_number(folded) + (r == 0));
    text.text[text.length] = '\0';
    line->stack = text;
    return 0;
}

/* `folded` may be NULL. */
static int visit_all(struct window_seconds *seconds, enum profile_kind kind, struct input *folded,
                     seconds_line_fn visit, void *data, struct error *error) {
    struct error cause;
    const struct seconds_row *row;
    int r = seconds_reader_seek(seconds->reader, kind, &cause);
    for (size_t number = 0; r >= 0 && (r = seconds_reader_next(seconds->reader, &row, &cause)) > 0;
         number++) {
        struct seconds_line line = {.number = number, .total = row->total, .runs = &row->runs};
        r = folded ? match_line(seconds, kind, folded, &line, error) : 0;
        if (r >= 0 && visit)
            r = visit(data, &line);
        if (r < 0)
            return r;
    }
    if (r < 0)
        return error_set(error, r, "%s: %s", seconds->window->seconds_path, cause.text);
    return folded ? match_line(seconds, kind, folded, NULL, error) : 0;
}

int window_seconds_each_line(struct window_seconds *seconds, enum profile_kind kind,
                             seconds_line_fn visit, void *data, struct error *error) {
    if (!window_seconds_has(seconds, kind))
        return 0;
    const char *path = part_of(seconds, kind)->path;
    int fd = window_file_open(path);
    if (fd < 0)
        return directory_access_error(error, fd, path);
    CLEANUP(input_freep) struct input *folded = NULL;
    struct error cause;
    int r = input_new(fd, &folded, &cause);
    return r < 0 ? error_set(error, r, "%s: %s", path, cause.text)
                 : visit_all(seconds, kind, folded, visit, data, error);
}

int window_seconds_each_row(struct window_seconds *seconds, enum profile_kind kind,
                            seconds_line_fn visit, void *data, struct error *error) {
    return window_seconds_has(seconds, kind) ? visit_all(seconds, kind, NULL, visit, data, error)
                                             : 0;
}

uint64_t second_runs_within(const second_run_list *runs, int64_t from, int64_t to) {
    uint64_t weight = 0;
    VECTOR_FOREACH (run, runs) {
        int64_t shared = MIN(to, (int64_t)run->first + run->count) - MAX(from, (int64_t)run->first);
        weight += shared > 0 ? run->each * (uint64_t)shared : 0;
    }
    return weight;
}
