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
 * if another daemon holds the directory (-EBUSY). Copies what it needs of `config`. */
int store_new(struct pool *pool, const struct config *config, struct store **store,
              struct error *error);
/* Free the pool first. */
void store_free(struct store *store);
DEFINE_CLEANUP(struct store, store_free)

/* After a reload. On failure nothing changes. */
int store_reconfigure(struct store *store, const struct config *config, struct error *error);

/* Takes `window` and writes it under its target's name, or as an incident there; then enforces
 * retention and disk limits. */
void store_submit(struct store *store, struct window *window);

/* Calls `done`, never from inside this call, once each window submitted so far has been tried.
 * `failure` is NULL if all are on disk. */
typedef void (*store_synced_fn)(void *data, const char *failure);
void store_sync(struct store *store, store_synced_fn done, void *data);

/* Times are microseconds since the epoch, and 0 if there is no such window. */
struct store_target_status {
    uint64_t last_start; /* of the last window that this daemon wrote */
    uint64_t last_end;
    uint64_t oldest_start;
    uint64_t windows; /* on disk */
    uint64_t bytes;
    uint64_t incidents; /* on disk, and not part of the last two */
    uint64_t incident_bytes;
    /* How far back the disk limits let it keep windows of the present size, compressed: at most its
     * retention, which may be CONFIG_FOREVER. */
    uint64_t reach;
    uint64_t written;      /* these three count from start-up */
    uint64_t write_errors; /* failed tries, most of which succeed later */
    uint64_t dropped;      /* windows given up because the backlog was full */
};

struct store_status {
    uint64_t bytes;      /* of all windows, those of former targets too */
    uint64_t budget;     /* max_disk, or less for the sake of keep_free */
    uint64_t unwritten;  /* windows that wait in memory */
    const char *failure; /* why they wait, or NULL; valid until the loop next runs */
};

/* Neither touches the disk. A target that is not in the config gives zeros. */
struct store_status store_status(const struct store *store);
struct store_target_status store_target_status(const struct store *store, const char *target);

/* Writes one window straight into `directory`, creating it if need be. Blocks. */
int store_write_to(const char *directory, const struct window *window, bool compress,
                   struct error *error);
