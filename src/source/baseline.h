/* Makes a baseline comparable with a profile. */
#pragma once

#include "source/dataset.h"
#include "source/query.h"

/* Gives both the same unit and the same kind of frames, and scales `base` as the query asks: by
 * default to the same number of a command's runs, or else to the same length of time, where that is
 * known and makes sense. `how` gets words for that, which the caller frees. */
int baseline_align(const struct query *query, struct dataset *dataset, struct dataset *base,
                   char **how, struct error *error);
