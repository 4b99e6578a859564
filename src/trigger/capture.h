/* Gathers one incident: a window at the trigger's frequency, and the snapshots and counters that go
 * with it. If the target finishes first, so does the capture, with what it has. */
#pragma once

#include "profiler/target.h"

struct capture;

/* Takes `window`, which is NULL if the target finished before the capture began. Must free the
 * capture. */
typedef void (*capture_fn)(void *data, struct capture *capture, struct window *window);

/* Starts at once, and ends the target's regular window, which holds the lead-up. Takes `cause`, an
 * object that goes into trigger.json. The target must not be finishing. */
struct capture *capture_new(struct pool *pool, struct target *target,
                            const struct trigger_config *config, uint64_t fired, json_t *cause,
                            capture_fn done, void *data);
/* Before `done`, only once the pool and the target are freed. */
void capture_free(struct capture *capture);
