/* Makes a baseline comparable with a profile. */
#pragma once

#include "source/dataset.h"

/* Gives both the same unit and the same kind of frames, and scales `base`: to the same total with
 * `normalize`, else to the same length of time where that is known and makes sense. `how` gets
 * words for that, which the caller frees. */
int baseline_align(struct dataset *dataset, struct dataset *base, bool normalize, char **how,
                   struct error *error);
