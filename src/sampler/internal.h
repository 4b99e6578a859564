/* What sampler.c, channel.c, snapshots.c and memory_kinds.c share. */
#pragma once

#include "memory/heap_probes.h"
#include "sampler/collector.h"
#include "sampler/finder.h"
#include "sampler/open_waits.h"
#include "sampler/sampler.h"
#include "sampler/ticker.h"
#include "util/timer.h"

enum cut_state {
    CUT_NONE,
    CUT_WANTED,
    CUT_CHARGING_WAITS,
    CUT_DRAINING,
};

struct channel {
    struct sampler *sampler;
    void *owner;
    struct target_config config; /* a shallow copy, for its plain values only */
    struct target_slot *slot;

    char name[CONFIG_MAX_NAME + 1]; /* what config.name points to */

    bool started;
    bool watching;
    bool stopped; /* unlike one that has yet to start */
    bool populated;
    unsigned frequency;
    unsigned kinds; /* the config's, and those that a recording adds for now */

    unsigned side; /* of the slice that is open */
    struct stack_namer *namers[2];
    uint64_t edge;
    enum cut_state cut;
    uint64_t drain_ticket;
    slice_fn cut_done;

    struct snapshots *snapshots;
    bool bursting;
};

struct sampler {
    sd_event *loop;
    struct pool *pool;
    struct programs *programs;
    struct indexer *indexer;
    struct kernel_names kernel_names;
    struct name_sources names;
    struct finder *finder;
    struct open_waits *open_waits;
    struct collector *collector;

    unsigned first_kinds; /* of the first config, until their programs are known to work */
    bool one_off;
    struct memory_programs memory;
    struct heap_ledger *heap_ledger;
    struct heap_probes *heap_probes;

    struct ticker ticker;
    struct timer ticker_timer;
    bool ticker_failing;

    struct ring_buffer *events;
    sd_event_source *events_source;
    unsigned events_in_turn;
    process_event_fn on_process;
    void *data;

    struct channel *channels[TARGET_SLOTS];
    uint32_t serial;
    struct timer cut_timer;
    bool charging_waits;
    struct table snapshot_readers; /* jobs under way, by PID */
};

/* For a target, a run or a snapshot in that slot. */
uint32_t sampler_new_id(struct sampler *sampler, size_t slot);

/* Attaches just what the channels now need. */
void sampler_update_hooks(struct sampler *sampler);

/* The memory kinds' share of that, of a new process or program, and of a new channel. */
void sampler_update_memory_hooks(struct sampler *sampler);
void channel_examine_heap(struct channel *channel, pid_t pid);
void channel_publish_memory_settings(struct channel *channel);
/* Logs the large mapping that `namer` has just named. */
void channel_log_large(const struct channel *channel, const struct stack_namer *namer,
                       const struct stack_header *stack, uint64_t bytes);

/* The steps of a cut. Each takes the sampler. */
void channels_start_cuts(void *data);
void channels_on_waits_charged(void *data, struct harvest *harvest);
void channels_on_sum(void *data, const struct sum *sum, const struct stack_header *stack);
void channels_on_drained(void *data, uint64_t ticket);

/* All three accept NULL. */
void snapshots_on_sum(struct snapshots *snapshots, const struct sum *sum,
                      const struct stack_header *stack);
void snapshots_on_drained(struct snapshots *snapshots, uint64_t ticket);
void snapshots_free(struct snapshots *snapshots);
