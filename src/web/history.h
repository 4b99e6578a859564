/* A few figures for each window of each target, kept in memory so that a timeline of a week need
 * not read ten thousand files. Thread-safe. */
#pragma once

#include "source/window_info.h"
#include "store/name.h"

struct history;

struct window_summary {
    struct window_stem stem;
    struct time_range time; /* zero if its metadata cannot be read */
    unsigned types;         /* a bit for each profile_type_id that it can give */
    double cpu;             /* microseconds, as are the states */
    double states[WAIT_STATE_COUNT];
    double rss_bytes;
};

typedef VECTOR(struct window_summary) summary_list;

/* Starts reading in the background. `output_dir` must outlive the history. */
struct history *history_new(const char *output_dir);
void history_free(struct history *history);

/* The target's readable windows as of now, oldest first. The caller frees the list. */
int history_read(struct history *history, const char *target, summary_list *windows,
                 struct error *error);

/* Whether `name` is fit for a target, and a real folder has it. A link might lead anywhere. */
bool target_has_folder(const char *output_dir, const char *name);
