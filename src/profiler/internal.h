/* What sampler.c, target sampler.c, snapshots.c and memory_kinds.c share. */
#pragma once

#include "kernel/ticker.h"
#include "kind/heap/probes.h"
#include "kind/open_waits.h"
#include "naming/mapping_scanner.h"
#include "profiler/collector.h"
#include "profiler/sampler.h"
#include "util/timer.h"

enum cut_state {
    CUT_NONE,
    CUT_WANTED,
    CUT_CHARGING_WAITS,
    CUT_DRAINING,
};

struct target_sampler {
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

    unsigned side; /* of the part that is open */
    struct stack_namer *namers[2];
    uint64_t edge;
    enum cut_state cut;
    uint64_t drain_ticket;
    window_part_fn cut_done;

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
    struct mapping_scanner *scanner;
    struct open_waits *open_waits;
    struct collector *collector;

    unsigned first_kinds; /* of the first config, until their programs are known to work */
    bool one_off;
    struct memory_programs memory;
    struct held_stacks *held_stacks;
    struct heap_probes *heap_probes;

    struct ticker ticker;
    struct timer ticker_timer;
    bool ticker_failing;

    struct ring_buffer *events;
    sd_event_source *events_source;
    unsigned events_in_turn;
    process_event_fn on_process;
    void *data;

    struct target_sampler *samplings[TARGET_SLOTS];
    uint32_t serial;
    struct timer cut_timer;
    bool charging_waits;
    struct table snapshot_readers; /* jobs under way, by PID */
};

/* For a target, a run or a snapshot in that slot. */
uint32_t sampler_new_id(struct sampler *sampler, size_t slot);

/* Attaches just what the target samplers now need. */
void sampler_update_hooks(struct sampler *sampler);

/* The memory kinds' share of that, of a new process or program, and of a new target sampler. */
void sampler_update_memory_hooks(struct sampler *sampler);
void target_sampler_examine_heap(struct target_sampler *sampling, pid_t pid);
void target_sampler_publish_memory_settings(struct target_sampler *sampling);
/* Logs the large mapping that `namer` has just named. */
void target_sampler_log_large(const struct target_sampler *sampling,
                              const struct stack_namer *namer, const struct stack_header *stack,
                              uint64_t bytes);

/* The steps of a cut. Each takes the sampler. */
void sampler_start_cuts(void *data);
void sampler_on_waits_charged(void *data, struct raw_sums *raw);
void sampler_on_sum(void *data, const struct sum *sum, const struct stack_header *stack);
void sampler_on_drained(void *data, uint64_t ticket);

/* All three accept NULL. */
void snapshots_on_sum(struct snapshots *snapshots, const struct sum *sum,
                      const struct stack_header *stack);
void snapshots_on_drained(struct snapshots *snapshots, uint64_t ticket);
void snapshots_free(struct snapshots *snapshots);
