/* The config's triggers: reads each one's condition once a second, and captures an incident when it
 * has held. Targets are found by name each time, since a reload can free them. */
#pragma once

#include "profiler/profiler.h"
#include "store/store.h"

struct triggers;

struct triggers *triggers_new(struct pool *pool, struct profiler *profiler, struct store *store);
/* Free the pool and the profiler first. */
void triggers_free(struct triggers *triggers);

/* Call once the profiler has taken `config`, while the previous one is still valid. Unchanged
 * triggers keep their state, and captures under way go on. */
void triggers_configure(struct triggers *triggers, const struct config *config);

struct firing {
    bool despite_cooldown;
    /* If set, is called later, when the incident has been written or could not be. */
    store_synced_fn stored;
    void *data;
};

/* Fires one by hand. `folder` is where the incident will appear. */
int triggers_fire(struct triggers *triggers, const char *name, const struct firing *firing,
                  char **folder, struct error *error);

/* Call once the targets have finished. Calls `done`, perhaps at once, when the store has every
 * incident. */
void triggers_finish(struct triggers *triggers, void (*done)(void *data), void *data);

/* An array of one target's triggers, for `status`. */
json_t *triggers_describe(const struct triggers *triggers, const char *target);
