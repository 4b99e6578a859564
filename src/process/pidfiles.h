/* Follows pidfiles by reading them once a second. A watch would cost the target instead: they often
 * lie in its data directory, where it would fire at every write. */
#pragma once

#include "config/config.h"
#include "util/pool.h"

struct pidfiles;

/* `index` is the file's place among the target's pidfiles. `pid` is 0 if it names none. */
typedef void (*pidfile_changed_fn)(void *data, size_t target, size_t index, pid_t pid,
                                   time_t modified);

struct pidfiles *pidfiles_new(sd_event *loop, struct pool *pool, const struct config *config,
                              pidfile_changed_fn changed, void *data);
void pidfiles_free(struct pidfiles *pidfiles);

/* Whether each file has been read at least once. */
bool pidfiles_are_read(const struct pidfiles *pidfiles);
