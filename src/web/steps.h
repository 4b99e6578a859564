/* A target's load in equal steps of time, down to a second: the timeline's `steps`, which
 * stackd-web(8) describes. */
#pragma once

#include "web/history.h"
#include "web/request.h"

struct steps;

/* Reads the parameters `step`, `points`, `series` and `peak`, and sums the target's seconds in
 * `range`, within `extent`. Leaves `*steps` NULL if the request asks for none. */
int steps_ask(const struct request *request, struct time_range range, struct time_range extent,
              struct steps **steps, struct error *error);
void steps_write_json(const struct steps *steps, FILE *stream);
void steps_free(struct steps *steps);
DEFINE_CLEANUP(struct steps, steps_free)
