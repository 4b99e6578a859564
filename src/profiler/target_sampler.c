#include "profiler/internal.h"

#include "util/clock.h"

_Static_assert(CONFIG_MAX_TARGETS <= TARGET_SLOTS, "each target needs a slot");

#define NEVER UINT64_MAX
/* Targets whose edges coincide share one pass over the threads, and one drain. */
#define CUT_GATHER_TIME 200

/* The kernel reads these words as they are written. */
#define PUBLISH(place, value) __atomic_store_n(&(place), value, __ATOMIC_SEQ_CST)

uint32_t sampler_new_id(struct sampler *sampler, size_t slot) {
    sampler->serial = sampler->serial % (UINT32_MAX / TARGET_SLOTS) + 1;
    return sampler->serial * TARGET_SLOTS + (uint32_t)slot;
}

static uint32_t flags_for(const struct target_config *config) {
    bool names_processes = config->selectors.pids.count || config->selectors.pidfiles.count;
    return (config->kernel_stacks ? TARGET_KERNEL_STACKS : 0) |
           (config->children ? TARGET_CHILDREN : 0) | (names_processes ? 0 : TARGET_FORKS_MATCH) |
           (config->processes == PROCESS_FRAME_PID ? TARGET_BY_PID : 0) |
           (config->threads != THREAD_FRAME_NONE ? TARGET_BY_THREAD_NAME : 0) |
           (config->threads == THREAD_FRAME_TID ? TARGET_BY_TID : 0);
}

static void publish_edge(struct target_sampler *sampling, uint64_t time) {
    uint64_t nanoseconds = time == NEVER ? NEVER - 1 : time * NSEC_PER_USEC;
    sampling->edge = time;
    PUBLISH(sampling->slot->edge, nanoseconds | !sampling->side);
}

struct target_sampler *target_sampler_new(struct sampler *sampler,
                                          const struct target_config *config, void *owner) {
    size_t index = 0;
    while (sampler->samplings[index])
        index++;
    struct target_sampler *sampling = NEW(struct target_sampler);
    *sampling = (struct target_sampler){sampler, owner, *config,
                                        &sampler->programs->control->targets[index]};
    sampling->watching = true;
    sampler->samplings[index] = sampling;
    snprintf(sampling->name, sizeof(sampling->name), "%s", config->name);
    sampling->config.name = sampling->name;

    *sampling->slot = (struct target_slot){
        .flags = flags_for(config), .max_depth = config->max_depth, .started = NEVER};
    target_sampler_publish_memory_settings(sampling);
    publish_edge(sampling, NEVER);
    PUBLISH(sampling->slot->id, sampler_new_id(sampler, index));
    sampler_update_hooks(sampler);
    return sampling;
}

void target_sampler_free(struct target_sampler *sampling) {
    if (!sampling)
        return;
    sampling->sampler->samplings[TARGET_SLOT(sampling->slot->id)] = NULL;
    snapshots_free(sampling->snapshots);
    PUBLISH(sampling->slot->id, 0);
    target_sampler_stop(sampling);
    free(sampling);
}

void target_sampler_set_watching(struct target_sampler *sampling, bool watching) {
    if (sampling->watching == watching)
        return;
    sampling->watching = watching;
    sampler_update_hooks(sampling->sampler);
}

void target_sampler_set_populated(struct target_sampler *sampling, bool populated) {
    if (sampling->populated == populated)
        return;
    sampling->populated = populated;
    sampler_update_hooks(sampling->sampler);
}

static void set_resolution(struct target_slot *slot, uint64_t resolution) {
    uint64_t quantum = resolution * NSEC_PER_USEC;
    if (slot->least_quantum == quantum)
        return;
    PUBLISH(slot->least_quantum, quantum);
    PUBLISH(slot->quantum, quantum);
    PUBLISH(slot->greatest_quantum, quantum);
}

unsigned target_sampler_sample(struct target_sampler *sampling, unsigned frequency,
                               uint64_t offcpu_resolution, unsigned extra_kinds) {
    struct target_slot *slot = sampling->slot;
    bool starting = !sampling->started;
    unsigned limit = ticker_frequency_limit();
    sampling->frequency = frequency < limit ? frequency : limit;
    sampling->started = true;
    sampling->kinds = sampling->config.profiles | extra_kinds;
    sampling->stopped = false;
    set_resolution(slot, offcpu_resolution);
    sampler_update_hooks(sampling->sampler);

    bool off_cpu = sampling->kinds & PROFILE_BIT(PROFILE_OFFCPU);
    if (starting)
        PUBLISH(slot->run, sampler_new_id(sampling->sampler, TARGET_SLOT(slot->id)));
    if (starting || (off_cpu && !(slot->flags & TARGET_OFF_CPU)))
        PUBLISH(slot->started, clock_now(CLOCK_MONOTONIC) * NSEC_PER_USEC);
    PUBLISH(slot->cpu_period,
            sampling->kinds & PROFILE_BIT(PROFILE_CPU) ? NSEC_PER_SEC / sampling->frequency : 0);
    PUBLISH(slot->flags,
            off_cpu ? slot->flags | TARGET_OFF_CPU : slot->flags & ~(uint32_t)TARGET_OFF_CPU);
    return sampling->frequency;
}

uint64_t target_sampler_started_at(const struct target_sampler *sampling) {
    return sampling->slot->started / NSEC_PER_USEC;
}

void target_sampler_stop(struct target_sampler *sampling) {
    struct target_slot *slot = sampling->slot;
    PUBLISH(slot->cpu_period, 0);
    PUBLISH(slot->flags, slot->flags & ~(uint32_t)TARGET_OFF_CPU);
    PUBLISH(slot->started, NEVER);
    PUBLISH(slot->run, 0);
    publish_edge(sampling, NEVER);
    for (size_t side = 0; side < 2; side++)
        stack_namer_free(TAKE(sampling->namers[side]));
    sampling->started = false;
    sampling->stopped = true;
    sampler_update_hooks(sampling->sampler);
}

uint64_t target_sampler_set_edge(struct target_sampler *sampling, uint64_t time) {
    uint64_t now = clock_now(CLOCK_MONOTONIC);
    if (sampling->edge > now)
        publish_edge(sampling, time > now ? time : now);
    return sampling->edge;
}

void target_sampler_cut(struct target_sampler *sampling, window_part_fn done) {
    sampling->cut = CUT_WANTED;
    sampling->cut_done = done;
    if (!timer_is_set(&sampling->sampler->cut_timer))
        timer_set_in(&sampling->sampler->cut_timer, CUT_GATHER_TIME);
}

void sampler_start_cuts(void *data) {
    struct sampler *sampler = data;
    bool any = false;
    bool any_waits = false;
    for (size_t i = 0; i < TARGET_SLOTS && !sampler->charging_waits; i++) {
        struct target_sampler *sampling = sampler->samplings[i];
        if (!sampling || sampling->cut != CUT_WANTED)
            continue;
        sampling->cut = CUT_CHARGING_WAITS;
        PUBLISH(sampling->slot->cutting, true);
        any = true;
        any_waits |= sampling->populated && sampling->slot->flags & TARGET_OFF_CPU;
    }
    sampler->charging_waits |= any;
    if (any_waits)
        open_waits_charge(sampler->open_waits);
    else if (any)
        sampler_on_waits_charged(sampler, NULL);
}

void sampler_on_waits_charged(void *data, struct raw_sums *raw) {
    struct sampler *sampler = data;
    for (size_t i = 0; i < TARGET_SLOTS; i++) {
        const struct target_sampler *sampling = sampler->samplings[i];
        if (sampling && sampling->cut == CUT_CHARGING_WAITS && sampling->slot->flags & TARGET_HEAP)
            held_stacks_ask(sampler->held_stacks, sampling->slot->run, sampling->side,
                            sampling->edge);
    }
    uint64_t ticket = collector_request(sampler->collector, raw);
    sampler->charging_waits = false;
    for (size_t i = 0; i < TARGET_SLOTS; i++) {
        struct target_sampler *sampling = sampler->samplings[i];
        if (sampling && sampling->cut == CUT_WANTED)
            timer_set_in(&sampler->cut_timer, 0);
        if (!sampling || sampling->cut != CUT_CHARGING_WAITS)
            continue;
        PUBLISH(sampling->slot->cutting, false);
        sampling->cut = CUT_DRAINING;
        sampling->drain_ticket = ticket;
    }
}

static struct stack_namer *namer_of(struct target_sampler *sampling, unsigned side) {
    if (!sampling->namers[side])
        sampling->namers[side] = stack_namer_new(&sampling->sampler->names, &sampling->config);
    return sampling->namers[side];
}

void sampler_on_sum(void *data, const struct sum *sum, const struct stack_header *stack) {
    struct target_sampler *sampling = ((struct sampler *)data)->samplings[TARGET_SLOT(sum->run)];
    if (sampling && sum->charge & CHARGE_SNAPSHOT) {
        snapshots_on_sum(sampling->snapshots, sum, stack);
        return;
    }
    if (!sampling || !sampling->started || (stack && sum->run != sampling->slot->run))
        return;
    stack_namer_add(namer_of(sampling, sum->side), stack, sum->charge, sum->weight);
    if (sum->charge == CHARGE_LARGE_NEWS && stack)
        target_sampler_log_large(sampling, namer_of(sampling, sum->side), stack, sum->weight);
}

static void finish_cut(struct target_sampler *sampling) {
    struct target_slot *slot = sampling->slot;
    struct window_part *part = stack_namer_finish(namer_of(sampling, sampling->side));
    part->offcpu_resolution = slot->greatest_quantum / NSEC_PER_USEC;
    part->sampled_since = slot->started / NSEC_PER_USEC;
    PUBLISH(slot->greatest_quantum, slot->quantum);

    sampling->namers[sampling->side] = NULL;
    sampling->side = !sampling->side;
    sampling->cut = CUT_NONE;
    publish_edge(sampling, NEVER);
    sampling->cut_done(sampling->owner, part);
}

void sampler_on_drained(void *data, uint64_t ticket) {
    struct sampler *sampler = data;
    open_waits_use_binaries(sampler->open_waits, sampler->names.registry);
    if (binary_registry_tidy(sampler->names.registry))
        mapping_scanner_forget(sampler->scanner);
    for (size_t i = 0; i < TARGET_SLOTS; i++) {
        struct target_sampler *sampling = sampler->samplings[i];
        if (sampling)
            snapshots_on_drained(sampling->snapshots, ticket);
        if (sampling && sampling->cut == CUT_DRAINING && sampling->drain_ticket <= ticket)
            finish_cut(sampling);
    }
}
