/* Lets a paused target stop following its processes, so that the host pays nothing for it. Its
 * roster then goes stale, so it wakes and rescans before it resumes, and for a snapshot. */
#pragma once

#include "process/roster.h"
#include "sampler/sampler.h"

struct snapshot_order {
    unsigned flags;
    snapshot_fn done;
    void *data;
};

/* Set the first four, and zero the rest. */
struct doze {
    struct channel *channel;
    const struct roster *roster;
    void (*rescan)(void *rescan_data);
    void *rescan_data;

    bool asleep;
    bool waking; /* until doze_finish_waking, which follows the rescan */
    uint64_t awake_until;
    VECTOR(struct snapshot_order) orders; /* that wait for that */
};

/* Snapshots that still wait get NULL. */
void doze_clear(struct doze *doze);

void doze_wake(struct doze *doze);
void doze_finish_waking(struct doze *doze);
/* Sleeps through a pause that ends at `resume`. Returns when to call this again. */
uint64_t doze_through_pause(struct doze *doze, uint64_t now, uint64_t resume);

/* Keeps it awake for a while, since requests come in runs. */
void doze_postpone(struct doze *doze);
/* Wakes it, and takes the snapshot once the roster is fresh. */
void doze_snapshot(struct doze *doze, struct snapshot_order order);
