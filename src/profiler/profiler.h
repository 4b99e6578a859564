/* The whole way from a config to finished windows: the sampler, the tracker and the targets. The
 * daemon and `stackctl record` differ only in what they do with the windows. */
#pragma once

#include "profiler/target.h"

struct profiler;

typedef void (*profiler_done_fn)(void *data);

/* `on_window` gets the regular windows; if it is NULL there are none. Even on failure, free the
 * profiler, after the pool. */
int profiler_new(sd_event *loop, struct pool *pool, const struct config *config,
                 window_fn on_window, void *data, struct profiler **profiler, struct error *error);
void profiler_free(struct profiler *profiler);

/* Makes the targets those of `config`. Unchanged ones go on undisturbed, and the others hand over
 * their last windows. `done` is called once the processes that are running are being sampled; until
 * then the previous config must stay valid, and nothing else may be configured or finished. If
 * the host turns out unable to sample the first config, the loop exits with a failure instead. */
void profiler_configure(struct profiler *profiler, const struct config *config,
                        profiler_done_fn done, void *data);

/* As target_flush and target_finish, for all targets. With none, `done` is called at once. */
void profiler_flush(struct profiler *profiler, profiler_done_fn done, void *data);
void profiler_finish(struct profiler *profiler, profiler_done_fn done, void *data);

/* Targets are in the config's order. They change only during profiler_configure. */
size_t profiler_target_count(const struct profiler *profiler);
struct target *profiler_target(const struct profiler *profiler, size_t index);
/* NULL if there is none. */
struct target *profiler_find_target(const struct profiler *profiler, const char *name);
struct sampler *profiler_sampler(const struct profiler *profiler);
