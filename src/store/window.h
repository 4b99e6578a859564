/* One window of one target, in memory. stackd-profiles(5) describes it on disk. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "profile/kind.h"
#include "profile/profile.h"

struct window {
    char *target;
    uint64_t start; /* microseconds since the epoch */
    uint64_t end;
    bool partial;
    unsigned frequency;
    /* Whole weights in each kind's unit; NULL for a kind that gets no file. Stacks of weight 0 are
     * not written. Total, truncated and lost weights are counted from the stacks. */
    struct profile *profiles[PROFILE_KIND_COUNT];
    /* An object whose members join the metadata as they are: labels, processes, modules... */
    json_t *details;
};

/* With empty details and no profiles. The window owns all that it points to. */
struct window *window_new(const char *target);
void window_free(struct window *window);
DEFINE_CLEANUP(struct window, window_free)
