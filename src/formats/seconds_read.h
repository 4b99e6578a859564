/* Reads a window's file of seconds, knowing nothing of its other files: source/window_seconds.h
 * holds it to those. Only as much is read and inflated as is asked for. */
#pragma once

#include "formats/seconds.h"
#include "util/error.h"

struct seconds_of_kind {
    uint64_t *totals; /* by second; NULL if the file lacks the kind */
    uint64_t total;
    uint64_t undated; /* the part of it whose time is not known, and is spread over the window */
    size_t line_count;
};

/* Weights are in the unit of the kind's folded file. Each array has span.count items. */
struct seconds_head {
    struct second_span span;
    uint32_t step; /* weight is even within each so many seconds; usually 1 */
    struct seconds_of_kind kinds[PROFILE_KIND_COUNT];
    uint64_t *states[WAIT_STATE_COUNT]; /* offcpu's totals, split; NULL without offcpu */
};

struct seconds_reader;

/* Takes `fd`, and reads the head. All of these fail with -EBADMSG for a damaged file, and none
 * names the file in `error`. */
int seconds_reader_new(int fd, struct seconds_reader **reader, struct error *error);
void seconds_reader_free(struct seconds_reader *reader);
DEFINE_CLEANUP(struct seconds_reader, seconds_reader_free)

const struct seconds_head *seconds_reader_head(const struct seconds_reader *reader);

/* The seconds of one line of a folded file. */
struct seconds_row {
    second_run_list runs; /* in order, and none weighs 0 */
    uint64_t total;
};

/* Goes to the first row of a kind that the head has. Kinds may be read in any order, and again. */
int seconds_reader_seek(struct seconds_reader *reader, enum profile_kind kind, struct error *error);
/* Returns 1 and a row, which lasts until the next call; or 0 after the last, if the rows add up to
 * the head's totals. */
int seconds_reader_next(struct seconds_reader *reader, const struct seconds_row **row,
                        struct error *error);
