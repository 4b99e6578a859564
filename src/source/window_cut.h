/* Takes from a window only the seconds that lie in a range, for --exact. */
#pragma once

#include "formats/folded_read.h"
#include "source/cut_notes.h"

/* Cuts the windows of one side of a query. */
struct cutter {
    struct time_range range; /* of whole seconds; zero cuts nothing */
    struct cut_notes notes;
};

/* If the range ends inside the window, adds its part of `type` to `profile`, which is `reader`'s
 * and is in `unit`, and sets `taken` to that part's time. Returns false, having added no weight,
 * if the window is to be taken whole. */
bool cutter_add(struct cutter *cutter, const struct window_info *window,
                const struct profile_type *type, struct unit unit, struct folded_reader *reader,
                struct profile *profile, struct time_range *taken);
