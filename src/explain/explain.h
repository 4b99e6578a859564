/* Says what changed in a source, when, and why. Nothing here prints or keeps state.
 *
 * For each target, `survey` reads all windows into a few series, and `episodes` finds the episodes
 * in which one is far above its usual level. Only for those does `contrast` read whole stacks, from
 * which `stalls`, `starvation` and `cpu_changes` judge them and find the cause. `processes` reads
 * only metadata. */
#pragma once

#include "explain/finding.h"
#include "source/observer.h"
#include "util/error.h"

struct explain_request {
    const char *name; /* the SOURCE, as commands should spell it */
    const char *path; /* a folder of windows, a tree of those, an incident, or one window */
    struct time_range range;
    bool utc; /* for times in errors */
    bool refuse_links;
    const struct observer *observer;
};

/* Fails with -ENODATA if the range has no window, and -ECANCELED if the observer says so. */
int explain_run(const struct explain_request *request, struct explanation *explanation,
                struct error *error);
