/* The output directory, as the daemon writes to it.
 *
 * The disk may be slow or stuck, so all work is done on the pool, in the order asked for. The store
 * reports its own troubles, once each, and recovers from them unaided. */
#pragma once

#include "config/config.h"
#include "store/window.h"
#include "util/pool.h"

struct store;

/* Creates and locks the directory, and removes what a killed daemon left half-written. Fails only
 * if another daemon holds the directory. Copies what it needs of `config`. */
int store_new(struct pool *pool, const struct config *config, struct store **store,
              struct error *error);
/* Free the pool first. */
void store_free(struct store *store);
DEFINE_CLEANUP(struct store, store_free)

/* After a reload. On failure nothing changes. */
int store_reconfigure(struct store *store, const struct config *config, struct error *error);

/* Takes `window` and writes it under its target's name; then enforces retention and disk limits. */
void store_submit(struct store *store, struct window *window);

/* Calls `done`, never from inside this call, once each window submitted so far has been tried.
 * `failure` is NULL if all are on disk. */
typedef void (*store_synced_fn)(void *data, const char *failure);
void store_sync(struct store *store, store_synced_fn done, void *data);

/* Writes one window straight into `directory`, creating it if need be. Blocks. */
int store_write_to(const char *directory, const struct window *window, bool compress,
                   struct error *error);
