/* Takes one trigger's readings without ever blocking the loop. */
#pragma once

#include "profiler/target.h"

struct probe;

/* `result` is 0, or the negative errno of a reading that cannot be had. */
typedef void (*probe_fn)(void *data, int result, double value);

struct probe *probe_new(struct pool *pool, const struct condition *condition, probe_fn done,
                        void *data);
/* May be called while a reading is under way, which is then dropped. */
void probe_free(struct probe *probe);

/* Does nothing while the last reading is under way. Not every reading gives a value. */
void probe_read(struct probe *probe, struct target *target);
