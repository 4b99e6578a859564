/* Takes from a window only the seconds that lie in a range, for --exact. */
#pragma once

#include "formats/folded_read.h"
#include "source/observer.h"
#include "source/window_info.h"

/* Cuts the windows of one side of a query, and remembers what it could not do. */
struct cutter {
    struct time_range range; /* of whole seconds; zero cuts nothing */

    size_t cut;
    size_t without_seconds; /* these three count windows that were left whole */
    size_t without_type;
    size_t unreadable;
    struct error first_failure;
    uint32_t longest_step;
    double weight; /* of the windows that were cut, before that */
    double undated;
};

/* If the range ends inside the window, adds its part of `type` to `profile`, which is `reader`'s
 * and is in `unit`, and sets `taken` to that part's time. Returns false, having added no weight,
 * if the window is to be taken whole. */
bool cutter_add(struct cutter *cutter, const struct window_info *window,
                const struct profile_type *type, struct unit unit, struct folded_reader *reader,
                struct profile *profile, struct time_range *taken);

/* Says where the result for the source `name` is not exact. */
void cutter_report(const struct cutter *cutter, const char *name, const struct profile_type *type,
                   const struct observer *observer);

/* Whether the window's metadata promises seconds of `type`. */
bool window_can_be_cut(const struct window_info *window, const struct profile_type *type);
