/* The weight of each function in a selection, or of whatever else its stacks are grouped by. */
#pragma once

#include <jansson.h>

#include "analysis/grouping.h"

struct top_weights {
    double flat; /* as the innermost frame */
    double cum;  /* anywhere in a stack; recursion counts once */
};

/* Its strings belong to the table. */
struct top_row {
    const char *name;
    const char *function; /* the name without a site's state, or without a waker's waiter */
    const char *caller; /* of a function without a name: its heaviest nearest named one; or NULL */
    bool has_other_callers;
    struct top_weights now;
    struct top_weights base; /* zero without a baseline */
};

struct top {
    const struct grouping *grouping;
    VECTOR(struct top_row) rows;
    double total;
    double base_total;
    struct profile *names;
};

/* `query` is the one that gave the selection. The rows are not sorted. */
int top_compute(struct top *top, const struct selection *selection, const struct query *query,
                const struct grouping *grouping, struct error *error);
/* By flat weight or by cumulative; with a baseline, by the size of the change. */
void top_sort(struct top *top, bool by_cum);
void top_clear(struct top *top);

/* The first `limit` rows, with what describes the selection. stackctl(1) lists the members. */
json_t *top_to_json(const struct top *top, const struct selection *selection, size_t limit);
