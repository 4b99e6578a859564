/* A listing's rows for --exact: one for each second of each host's target. */
#pragma once

#include "source/catalog.h"

struct second_row {
    const struct window_info *window; /* the first, if two share the second */
    struct time_range time;           /* what its windows have of the second */
    uint64_t length;                  /* of that, without any gap between them */
    bool is_whole_window;             /* which has no seconds, so that one row stands for it */
    bool has_process;
    bool has_cpu;
    bool has_states;
    double cpu; /* microseconds, as are the states */
    double states[WAIT_STATE_COUNT];
};

typedef VECTOR(struct second_row) second_row_list;

/* For the catalog's range, which must be of whole seconds. Its observer hears of what is not exact
 * in the source `name`. The rows are oldest first, and point into the catalog. */
void second_rows_load(const struct catalog *catalog, const char *name, second_row_list *rows);

/* How many threads, on average, spent `microseconds` in the row between them. */
double second_row_threads(const struct second_row *row, double microseconds);
json_t *second_row_to_json(const struct second_row *row);
