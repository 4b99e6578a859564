/* The weight of each function in a selection. Process and thread frames are not functions. */
#pragma once

#include <jansson.h>

#include "profile/selection.h"
#include "util/vector.h"

struct top_weights {
    double flat; /* as the innermost frame */
    double cum;  /* anywhere in a stack; recursion counts once */
};

struct top_row {
    const char *name; /* belongs to the table */
    struct top_weights now;
    struct top_weights base; /* zero without a baseline */
};

struct top {
    VECTOR(struct top_row) rows;
    double total;
    double base_total;
    struct profile *names;
};

/* Sorts by flat weight or by cumulative; with a baseline, by the size of the change. */
void top_compute(struct top *top, const struct selection *selection, bool by_cum);
void top_clear(struct top *top);

/* The first `limit` rows, with what describes the selection. stackctl(1) lists the members. */
json_t *top_to_json(const struct top *top, const struct selection *selection, size_t limit);
