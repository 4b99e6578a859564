/* What to tell of a result that is less exact than the time that was asked for. */
#pragma once

#include "formats/seconds_read.h"
#include "source/catalog.h"

struct cut_notes {
    size_t without_seconds; /* these three count windows that were taken whole */
    size_t without_type;
    size_t unreadable;
    struct error first_failure;

    uint32_t longest_step; /* among those that were split */
    double weight[PROFILE_KIND_COUNT];
    double undated[PROFILE_KIND_COUNT];
};

/* `error` is why the window's seconds of `type` could not be read. */
void cut_notes_add_whole(struct cut_notes *notes, const struct window_info *window,
                         const struct profile_type *type, const struct error *error);
/* For a window whose seconds of `type` were used. */
void cut_notes_add_cut(struct cut_notes *notes, const struct seconds_head *head,
                       const struct profile_type *type, bool splits_step);
void cut_notes_report(const struct cut_notes *notes, const char *name,
                      const struct profile_type *type, const struct observer *observer);

/* Without --exact: suggests it if the catalog's windows are much more than its range, and have
 * seconds of `type`. */
void hint_at_exact(const struct catalog *catalog, const char *name, const struct profile_type *type,
                   bool utc);
