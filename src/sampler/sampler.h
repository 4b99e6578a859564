/* The kernel side as the daemon sees it. Each target has a channel: processes are adopted into it,
 * and cutting it at an edge yields a slice of named stacks. Times are on the monotonic clock. */
#pragma once

#include <jansson.h>
#include <systemd/sd-event.h>

#include "bpf/shared.h"
#include "config/config.h"
#include "sampler/slice.h"
#include "util/pool.h"

struct sampler;
struct channel;

/* News of processes. `owner` is that of the process's channel, or NULL. A NULL event means that
 * some news was lost. */
typedef void (*process_event_fn)(void *data, const struct event *event, void *owner);

/* Checks the host and starts to load the programs. Sizes the buffers for `config`. Even on failure,
 * free the sampler, after the pool. */
int sampler_new(sd_event *loop, struct pool *pool, const struct config *config,
                process_event_fn on_process, void *data, struct sampler **sampler,
                struct error *error);
/* Waits for the programs that the first config needs, and tries them, so that a host which cannot
 * sample says so at start-up and not when a target first appears. Later calls do nothing. */
int sampler_finish_loading(struct sampler *sampler, struct error *error);
/* Free the pool and the channels first. */
void sampler_free(struct sampler *sampler);

struct sampler_status {
    const char *resume_hook;
    size_t binaries;
    size_t table_bytes;
    size_t counters; /* in the buffer that is filling */
    size_t counter_limit;
};

struct sampler_status sampler_status(const struct sampler *sampler);

/* Forks outside targets are reported only on request. */
void sampler_report_all_forks(struct sampler *sampler, bool wanted);

/* Puts a process in `channel`, or in none, unless it started after `matched_at` or is gone, which
 * gives -ESRCH. Without `survives_exec` it leaves again when it runs another program. `image`, if
 * not NULL, gets what sampler_prepare needs. */
int sampler_adopt(struct sampler *sampler, pid_t pid, struct channel *channel, bool survives_exec,
                  uint64_t matched_at, uint64_t *image);
/* Prepares the unwind tables of a process ahead of its samples, and the heap probes that
 * `channel` wants, unless that is NULL. */
void sampler_prepare(struct sampler *sampler, pid_t pid, uint64_t image, struct channel *channel);
/* Whether those of all prepared processes are ready. */
bool sampler_is_prepared(const struct sampler *sampler);
/* Whether some heap probes could not be attached. The cause has been logged. */
bool sampler_heap_has_failed(const struct sampler *sampler);

/* A stopped channel. There can be CONFIG_MAX_TARGETS. */
struct channel *channel_new(struct sampler *sampler, const struct target_config *config,
                            void *owner);
void channel_free(struct channel *channel);

/* News of processes comes only while some channel is watching, as a new one is. */
void channel_set_watching(struct channel *channel, bool watching);
/* Timers and hooks are attached only while a started channel is populated. */
void channel_set_populated(struct channel *channel, bool populated);

/* Starts the channel, or changes its rate. Returns the frequency that the kernel allows.
 * `extra_kinds` may add cpu and offcpu to the config's. After a start or such an addition, adopt
 * each process again, so that the threads that are asleep are noticed. */
unsigned channel_sample(struct channel *channel, unsigned frequency, uint64_t offcpu_resolution,
                        unsigned extra_kinds);
uint64_t channel_started_at(const struct channel *channel);
/* Drops all that came after the last cut. */
void channel_stop(struct channel *channel);

/* Sets the next edge, or moves one that has not yet passed. Returns where it is: never earlier than
 * now, unless it had passed already. */
uint64_t channel_set_edge(struct channel *channel, uint64_t time);

/* Call once the edge has passed. `done` takes the slice that ends there, and may set the next edge
 * or free the channel. It is never called from inside this call. */
typedef void (*slice_fn)(void *owner, struct slice *slice);
void channel_cut(struct channel *channel, slice_fn done);

enum snapshot_flag {
    SNAPSHOT_RUNNING = 1 << 0, /* also catch running threads, by a brief burst of sampling */
    SNAPSHOT_LINES = 1 << 1,
};

/* `snapshot` is borrowed; formats/threads_write.h says what it holds. It is NULL if the channel is
 * being freed. */
typedef void (*snapshot_fn)(void *data, json_t *snapshot);

/* Takes the stack of every thread of these processes, which must be the channel's, without stopping
 * any. Works on a stopped channel too. `done` is never called from inside this call. */
void channel_snapshot(struct channel *channel, const pid_list *pids, unsigned flags,
                      snapshot_fn done, void *data);
