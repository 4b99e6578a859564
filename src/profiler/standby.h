/* Lets a paused target stop following its processes, so that the host pays nothing for it. Its
 * roster then goes stale, so it wakes and rescans before it resumes, and for a snapshot. */
#pragma once

#include "process/roster.h"
#include "profiler/sampler.h"

struct snapshot_order {
    unsigned flags;
    snapshot_fn done;
    void *data;
};

/* Set the first four, and zero the rest. */
struct standby {
    struct target_sampler *sampling;
    const struct roster *roster;
    void (*rescan)(void *rescan_data);
    void *rescan_data;

    bool asleep;
    bool waking; /* until standby_finish_waking, which follows the rescan */
    uint64_t awake_until;
    VECTOR(struct snapshot_order) orders; /* held back while it is waking */
};

/* Snapshots that still wait get NULL. */
void standby_clear(struct standby *standby);

void standby_wake(struct standby *standby);
void standby_finish_waking(struct standby *standby);
/* Sleeps through a pause that ends at `resume`. Returns when to call this again. */
uint64_t standby_through_pause(struct standby *standby, uint64_t now, uint64_t resume);

/* Keeps the target awake for a while, since requests come in runs. */
void standby_postpone(struct standby *standby);
/* Wakes the target, and takes the snapshot once the roster is fresh. */
void standby_snapshot(struct standby *standby, struct snapshot_order order);
