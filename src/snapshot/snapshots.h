/* Takes one target's thread snapshots, one at a time. A thread that is still is walked from
 * outside, and one that is running is caught by a tick. The stacks are named along with a drain's.
 */
#pragma once

#include "binary/indexer.h"
#include "kernel/features.h"
#include "naming/stack_namer.h"
#include "profile/snapshot.h"

enum snapshot_flag {
    SNAPSHOT_RUNNING = 1 << 0, /* also catch running threads, by a brief burst of sampling */
    SNAPSHOT_LINES = 1 << 1,
    SNAPSHOT_LOCKS = 1 << 2,
    SNAPSHOT_DEADLOCKS_ONLY = 1 << 3, /* no snapshot, but a look by locks/deadlock_watch.h */
};

/* `snapshot` is borrowed. It is NULL if its target is being freed. */
typedef void (*snapshot_fn)(void *data, struct snapshot *snapshot);

/* All of these must outlive the snapshots. */
struct snapshot_context {
    struct pool *pool;
    struct programs *programs;
    const struct features *features;
    struct indexer *indexer;
    const struct name_sources *names;
    const struct target_config *config;
    struct target_slot *slot;

    /* Returns a number that is new for this slot. */
    uint32_t (*new_serial)(void *owner);
    void (*set_bursting)(void *owner, bool bursting);
    /* Takes what `raw` holds, and returns the ticket of the drain that will name it. */
    uint64_t (*name_with_drain)(void *owner, struct raw_sums *raw);
    void *owner;
};

struct snapshots;

struct snapshots *snapshots_new(const struct snapshot_context *context);
/* Those who still wait get their answer, or NULL. */
void snapshots_free(struct snapshots *snapshots);

/* Those who ask while one is under way share the next. `done` is never called from inside this. */
void snapshots_take(struct snapshots *snapshots, const pid_list *pids, unsigned flags,
                    snapshot_fn done, void *data);

/* What the owner passes on: an EVENT_THREAD_CAUGHT, a thread that can be named now, and a drain's
 * end. */
void snapshots_on_report(void *snapshots, const struct thread_report *report);
void snapshots_on_thread(struct snapshots *snapshots, const struct thread_report *report,
                         const struct stack_header *stack);
void snapshots_on_drained(struct snapshots *snapshots, uint64_t ticket);
