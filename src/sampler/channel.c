#include "sampler/internal.h"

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

static void publish_edge(struct channel *channel, uint64_t time) {
    uint64_t nanoseconds = time == NEVER ? NEVER - 1 : time * NSEC_PER_USEC;
    channel->edge = time;
    PUBLISH(channel->slot->edge, nanoseconds | !channel->side);
}

struct channel *channel_new(struct sampler *sampler, const struct target_config *config,
                            void *owner) {
    size_t index = 0;
    while (sampler->channels[index])
        index++;
    struct channel *channel = NEW(struct channel);
    *channel =
        (struct channel){sampler, owner, *config, &sampler->programs->control->targets[index]};
    channel->watching = true;
    sampler->channels[index] = channel;
    snprintf(channel->name, sizeof(channel->name), "%s", config->name);
    channel->config.name = channel->name;

    *channel->slot = (struct target_slot){
        .flags = flags_for(config), .max_depth = config->max_depth, .started = NEVER};
    channel_publish_memory_settings(channel);
    publish_edge(channel, NEVER);
    PUBLISH(channel->slot->id, sampler_new_id(sampler, index));
    sampler_update_hooks(sampler);
    return channel;
}

void channel_free(struct channel *channel) {
    if (!channel)
        return;
    channel->sampler->channels[TARGET_SLOT(channel->slot->id)] = NULL;
    snapshots_free(channel->snapshots);
    PUBLISH(channel->slot->id, 0);
    channel_stop(channel);
    free(channel);
}

void channel_set_watching(struct channel *channel, bool watching) {
    if (channel->watching == watching)
        return;
    channel->watching = watching;
    sampler_update_hooks(channel->sampler);
}

void channel_set_populated(struct channel *channel, bool populated) {
    if (channel->populated == populated)
        return;
    channel->populated = populated;
    sampler_update_hooks(channel->sampler);
}

static void set_resolution(struct target_slot *slot, uint64_t resolution) {
    uint64_t quantum = resolution * NSEC_PER_USEC;
    if (slot->least_quantum == quantum)
        return;
    PUBLISH(slot->least_quantum, quantum);
    PUBLISH(slot->quantum, quantum);
    PUBLISH(slot->greatest_quantum, quantum);
}

unsigned channel_sample(struct channel *channel, unsigned frequency, uint64_t offcpu_resolution,
                        unsigned extra_kinds) {
    struct target_slot *slot = channel->slot;
    bool starting = !channel->started;
    unsigned limit = ticker_frequency_limit();
    channel->frequency = frequency < limit ? frequency : limit;
    channel->started = true;
    channel->kinds = channel->config.profiles | extra_kinds;
    channel->stopped = false;
    set_resolution(slot, offcpu_resolution);
    sampler_update_hooks(channel->sampler);

    bool off_cpu = channel->kinds & PROFILE_BIT(PROFILE_OFFCPU);
    if (starting)
        PUBLISH(slot->run, sampler_new_id(channel->sampler, TARGET_SLOT(slot->id)));
    if (starting || (off_cpu && !(slot->flags & TARGET_OFF_CPU)))
        PUBLISH(slot->started, clock_now(CLOCK_MONOTONIC) * NSEC_PER_USEC);
    PUBLISH(slot->cpu_period,
            channel->kinds & PROFILE_BIT(PROFILE_CPU) ? NSEC_PER_SEC / channel->frequency : 0);
    PUBLISH(slot->flags,
            off_cpu ? slot->flags | TARGET_OFF_CPU : slot->flags & ~(uint32_t)TARGET_OFF_CPU);
    return channel->frequency;
}

uint64_t channel_started_at(const struct channel *channel) {
    return channel->slot->started / NSEC_PER_USEC;
}

void channel_stop(struct channel *channel) {
    struct target_slot *slot = channel->slot;
    PUBLISH(slot->cpu_period, 0);
    PUBLISH(slot->flags, slot->flags & ~(uint32_t)TARGET_OFF_CPU);
    PUBLISH(slot->started, NEVER);
    PUBLISH(slot->run, 0);
    publish_edge(channel, NEVER);
    for (size_t side = 0; side < 2; side++)
        stack_namer_free(TAKE(channel->namers[side]));
    channel->started = false;
    channel->stopped = true;
    sampler_update_hooks(channel->sampler);
}

uint64_t channel_set_edge(struct channel *channel, uint64_t time) {
    uint64_t now = clock_now(CLOCK_MONOTONIC);
    if (channel->edge > now)
        publish_edge(channel, time > now ? time : now);
    return channel->edge;
}

void channel_cut(struct channel *channel, slice_fn done) {
    channel->cut = CUT_WANTED;
    channel->cut_done = done;
    if (!timer_is_set(&channel->sampler->cut_timer))
        timer_set_in(&channel->sampler->cut_timer, CUT_GATHER_TIME);
}

void channels_start_cuts(void *data) {
    struct sampler *sampler = data;
    bool any = false;
    bool any_waits = false;
    for (size_t i = 0; i < TARGET_SLOTS && !sampler->charging_waits; i++) {
        struct channel *channel = sampler->channels[i];
        if (!channel || channel->cut != CUT_WANTED)
            continue;
        channel->cut = CUT_CHARGING_WAITS;
        PUBLISH(channel->slot->cutting, true);
        any = true;
        any_waits |= channel->populated && channel->slot->flags & TARGET_OFF_CPU;
    }
    sampler->charging_waits |= any;
    if (any_waits)
        open_waits_charge(sampler->open_waits);
    else if (any)
        channels_on_waits_charged(sampler, NULL);
}

void channels_on_waits_charged(void *data, struct harvest *harvest) {
    struct sampler *sampler = data;
    for (size_t i = 0; i < TARGET_SLOTS; i++) {
        const struct channel *channel = sampler->channels[i];
        if (channel && channel->cut == CUT_CHARGING_WAITS && channel->slot->flags & TARGET_HEAP)
            heap_ledger_ask(sampler->heap_ledger, channel->slot->run, channel->side, channel->edge);
    }
    uint64_t ticket = collector_request(sampler->collector, harvest);
    sampler->charging_waits = false;
    for (size_t i = 0; i < TARGET_SLOTS; i++) {
        struct channel *channel = sampler->channels[i];
        if (channel && channel->cut == CUT_WANTED)
            timer_set_in(&sampler->cut_timer, 0);
        if (!channel || channel->cut != CUT_CHARGING_WAITS)
            continue;
        PUBLISH(channel->slot->cutting, false);
        channel->cut = CUT_DRAINING;
        channel->drain_ticket = ticket;
    }
}

static struct stack_namer *namer_of(struct channel *channel, unsigned side) {
    if (!channel->namers[side])
        channel->namers[side] = stack_namer_new(&channel->sampler->names, &channel->config);
    return channel->namers[side];
}

void channels_on_sum(void *data, const struct sum *sum, const struct stack_header *stack) {
    struct channel *channel = ((struct sampler *)data)->channels[TARGET_SLOT(sum->run)];
    if (channel && sum->charge & CHARGE_SNAPSHOT) {
        snapshots_on_sum(channel->snapshots, sum, stack);
        return;
    }
    if (!channel || !channel->started || (stack && sum->run != channel->slot->run))
        return;
    stack_namer_add(namer_of(channel, sum->side), stack, sum->charge, sum->weight);
    if (sum->charge == CHARGE_LARGE_NEWS && stack)
        channel_log_large(channel, namer_of(channel, sum->side), stack, sum->weight);
}

static void finish_cut(struct channel *channel) {
    struct target_slot *slot = channel->slot;
    struct slice *slice = stack_namer_finish(namer_of(channel, channel->side));
    slice->offcpu_resolution = slot->greatest_quantum / NSEC_PER_USEC;
    slice->sampled_since = slot->started / NSEC_PER_USEC;
    PUBLISH(slot->greatest_quantum, slot->quantum);

    channel->namers[channel->side] = NULL;
    channel->side = !channel->side;
    channel->cut = CUT_NONE;
    publish_edge(channel, NEVER);
    channel->cut_done(channel->owner, slice);
}

void channels_on_drained(void *data, uint64_t ticket) {
    struct sampler *sampler = data;
    open_waits_use_binaries(sampler->open_waits, sampler->names.library);
    if (library_tidy(sampler->names.library))
        finder_forget(sampler->finder);
    for (size_t i = 0; i < TARGET_SLOTS; i++) {
        struct channel *channel = sampler->channels[i];
        if (channel)
            snapshots_on_drained(channel->snapshots, ticket);
        if (channel && channel->cut == CUT_DRAINING && channel->drain_ticket <= ticket)
            finish_cut(channel);
    }
}
