#include "profiler/internal.h"

#include <bpf/libbpf.h>
#include <string.h>

#include "kernel/host.h"
#include "util/clock.h"
#include "util/log.h"

/* A buffer holds this long's worth of stacks if every CPU is busy and no two are the same. */
enum {
    TYPICAL_STACK_BYTES = 300,
    BUFFER_SECONDS = 1,
    MIN_BUFFER_BYTES = 2 << 20,
    MAX_BUFFER_BYTES = 32 << 20,
    BUFFER_COPIES = 4, /* two in the kernel, their counters, and what a drain takes out */
    MAX_EVENTS_PER_TURN = 256,
    BURST_FREQUENCY = 1999,
};

#define HOTPLUG_SETTLE_TIME (100 * USEC_PER_MSEC)
#define TICKER_RETRY_TIME (5 * USEC_PER_SEC)

static size_t buffer_bytes_for(const struct config *config) {
    size_t frequency = 0;
    VECTOR_FOREACH (target, &config->targets)
        frequency = target->frequency > frequency ? target->frequency : frequency;
    size_t bytes =
        frequency * (size_t)sysconf(_SC_NPROCESSORS_ONLN) * TYPICAL_STACK_BYTES * BUFFER_SECONDS;
    size_t most = memory_share_count(MEMORY_BUFFERS, BUFFER_COPIES, MAX_BUFFER_BYTES);
    bytes = bytes < MIN_BUFFER_BYTES ? MIN_BUFFER_BYTES : bytes;
    return bytes < most ? bytes : most;
}

struct needs {
    bool processes;
    bool inlines;
    bool off_cpu;
    unsigned frequency;
};

static struct needs needs_of(const struct sampler *sampler) {
    struct needs needs = {0};
    for (size_t i = 0; i < TARGET_SLOTS; i++) {
        const struct target_sampler *sampling = sampler->samplings[i];
        needs.processes |= sampling && sampling->watching;
        needs.inlines |= sampling && sampling->config.inlines;
        if (sampling && sampling->bursting && needs.frequency < BURST_FREQUENCY)
            needs.frequency = BURST_FREQUENCY;
        if (!sampling || !sampling->started || !sampling->populated)
            continue;
        needs.off_cpu |= (sampling->kinds & PROFILE_BIT(PROFILE_OFFCPU)) != 0;
        if (sampling->kinds & PROFILE_BIT(PROFILE_CPU) && sampling->frequency > needs.frequency)
            needs.frequency = sampling->frequency;
    }
    unsigned limit = needs.frequency == BURST_FREQUENCY ? ticker_frequency_limit() : UINT32_MAX;
    needs.frequency = needs.frequency < limit ? needs.frequency : limit;
    return needs;
}

static void reopen_ticker(void *data) {
    struct sampler *sampler = data;
    struct error error;
    bool failed =
        ticker_set(&sampler->ticker, sampler->programs, needs_of(sampler).frequency, &error) < 0;
    if (failed && !sampler->ticker_failing)
        log_error("on-CPU sampling has stopped, and will be tried again: %s", error.text);
    if (failed)
        timer_set_in(&sampler->ticker_timer, TICKER_RETRY_TIME);
    sampler->ticker_failing = failed;
}

void sampler_update_hooks(struct sampler *sampler) {
    struct needs needs = needs_of(sampler);
    struct error error;
    if (programs_set_attached(sampler->programs, HOOKS_PROCESSES, needs.processes, &error) < 0)
        log_error("some new processes will be missed: %s", error.text);
    if (programs_set_attached(sampler->programs, HOOKS_OFF_CPU, needs.off_cpu, &error) < 0)
        log_error("off-CPU time will lack its stacks: %s; STACKD_RESUME_HOOK=switch may help",
                  error.text);
    if (needs.frequency != sampler->ticker.frequency)
        reopen_ticker(sampler);
    if (binary_registry_want_inlines(sampler->names.registry, needs.inlines))
        mapping_scanner_forget(sampler->scanner);
    sampler_update_memory_hooks(sampler);
}

static struct target_sampler *target_sampler_of(const struct sampler *sampler, uint32_t target) {
    struct target_sampler *sampling = sampler->samplings[TARGET_SLOT(target)];
    return sampling && sampling->slot->id == target ? sampling : NULL;
}

static int on_event(void *data, void *record, size_t size UNUSED) {
    struct sampler *sampler = data;
    const struct event *event = record;
    struct target_sampler *sampling = target_sampler_of(sampler, event->target);
    switch (event->type) {
    case EVENT_BINARY_WANTED:
        mapping_scanner_fetch(sampler->scanner, event);
        break;
    case EVENT_RUNTIME_SEEN:
        runtimes_notice(sampler->names.runtimes, (pid_t)event->pid, event->image);
        break;
    case EVENT_DRAIN_WANTED:
        collector_request(sampler->collector, NULL);
        break;
    case EVENT_CPU_HOTPLUG:
        timer_set_in(&sampler->ticker_timer, HOTPLUG_SETTLE_TIME);
        break;
    default:
        if (event->type == EVENT_EXEC)
            runtimes_on_exec(sampler->names.runtimes, (pid_t)event->pid, event->image);
        if (event->type == EVENT_EXEC && sampling)
            target_sampler_examine_heap(sampling, (pid_t)event->pid);
        sampler->on_process(sampler->data, event, sampling ? sampling->owner : NULL);
    }
    /* However fast events come, the loop's other work gets its turn. */
    return ++sampler->events_in_turn < MAX_EVENTS_PER_TURN ? 0 : -EAGAIN;
}

static int on_events(sd_event_source *source UNUSED, int fd UNUSED, uint32_t ready UNUSED,
                     void *data) {
    struct sampler *sampler = data;
    sampler->events_in_turn = 0;
    if (ring_buffer__consume(sampler->events) >= 0 &&
        __atomic_exchange_n(&sampler->programs->control->events_lost, 0, __ATOMIC_SEQ_CST))
        sampler->on_process(sampler->data, NULL, NULL);
    return 0;
}

static int listen_for_events(struct sampler *sampler, sd_event *loop, struct error *error) {
    int fd = sampler->programs->events_fd;
    sampler->events = ring_buffer__new(fd, on_event, sampler, NULL);
    int r = sampler->events
                ? sd_event_add_io(loop, &sampler->events_source, fd, EPOLLIN, on_events, sampler)
                : negative_errno();
    return r < 0 ? error_set(error, r, "cannot listen to the kernel: %s", strerror(-r)) : 0;
}

static int load(struct sampler *sampler, const struct config *config, struct error *error) {
    int r = host_check_kernel(kernel_version_running(), config->allow_unsafe_kernel, error);
    if (r >= 0)
        r = host_check_privileges(error);
    if (r >= 0)
        r = host_check_btf(error);
    if (r < 0)
        return r;
    VECTOR_FOREACH (target, &config->targets)
        sampler->first_kinds |= target->profiles;
    return programs_load(buffer_bytes_for(config), sampler->first_kinds, &sampler->programs, error);
}

int sampler_finish_loading(struct sampler *sampler, struct error *error) {
    unsigned kinds = sampler->first_kinds;
    sampler->first_kinds = 0;
    if (kinds == 0)
        return 0;
    int r = 0;
    if (kinds & PROFILE_BIT(PROFILE_CPU))
        r = ticker_set(&sampler->ticker, sampler->programs, 1, error);
    ticker_stop(&sampler->ticker);
    if (r >= 0 && kinds & PROFILE_BIT(PROFILE_OFFCPU))
        r = programs_unwinder_fd(sampler->programs, UNWINDER_WAITS, error);
    return r;
}

static void drain(void *data) {
    collector_request(((struct sampler *)data)->collector, NULL);
}

static int assemble(struct sampler *sampler, sd_event *loop, struct pool *pool,
                    const struct config *config, struct error *error) {
    struct programs *programs = sampler->programs;
    int r = indexer_new(loop, pool, config->cache_dir, &sampler->indexer);
    if (r < 0)
        return error_set(error, r, "cannot prepare to read binaries: %s", strerror(-r));
    r = binary_registry_new(programs, sampler->indexer, &sampler->names.registry, error);
    if (r < 0)
        return r;

    struct collector_listener listener = {sampler_on_sum, sampler_on_drained, sampler};
    sampler->names.kernel = &sampler->kernel_names;
    sampler->names.runtimes = runtimes_new(loop, pool, programs, drain, sampler);
    sampler->scanner =
        mapping_scanner_new(loop, pool, programs, sampler->names.registry, sampler->names.runtimes);
    sampler->open_waits = open_waits_new(loop, pool, programs, sampler_on_waits_charged, sampler);
    sampler->held_stacks = held_stacks_new(&sampler->memory.heap, programs->control);
    sampler->heap_probes = heap_probes_new(pool, &sampler->memory.heap, programs->identify_fd,
                                           sampler->names.registry);
    sampler->collector =
        collector_new(loop, pool, programs, sampler->held_stacks, &sampler->names, &listener);
    return listen_for_events(sampler, loop, error);
}

int sampler_new(sd_event *loop, struct pool *pool, const struct config *config,
                process_event_fn on_process, void *data, struct sampler **result,
                struct error *error) {
    /* Handed over at once: jobs may refer to it, so it must outlive the pool even on failure. */
    struct sampler *sampler = *result = NEW(struct sampler);
    sampler->loop = loop;
    sampler->pool = pool;
    sampler->on_process = on_process;
    sampler->data = data;
    sampler->one_off = config->one_off;
    timer_init(&sampler->ticker_timer, loop, reopen_ticker, sampler);
    timer_init(&sampler->cut_timer, loop, sampler_start_cuts, sampler);

    int r = load(sampler, config, error);
    return r < 0 ? r : assemble(sampler, loop, pool, config, error);
}

void sampler_free(struct sampler *sampler) {
    if (!sampler || collector_is_in_use(sampler->collector))
        return;
    timer_clear(&sampler->ticker_timer);
    timer_clear(&sampler->cut_timer);
    sd_event_source_disable_unref(sampler->events_source);
    ring_buffer__free(sampler->events);
    ticker_stop(&sampler->ticker);
    table_clear(&sampler->snapshot_readers, NULL);
    collector_free(sampler->collector);
    heap_probes_free(sampler->heap_probes);
    held_stacks_free(sampler->held_stacks);
    memory_programs_clear(&sampler->memory);
    open_waits_free(sampler->open_waits);
    mapping_scanner_free(sampler->scanner);
    indexer_free(sampler->indexer);
    binary_registry_free(sampler->names.registry);
    runtimes_free(sampler->names.runtimes);
    kernel_names_clear(&sampler->kernel_names);
    programs_free(sampler->programs);
    free(sampler);
}

struct sampler_status sampler_status(const struct sampler *sampler) {
    static const char *const hooks[] = {[RESUME_TRACEPOINT] = "sched_exit_tp",
                                        [RESUME_KPROBE] = "kprobe",
                                        [RESUME_NONE] = "switch"};
    const struct programs *programs = sampler->programs;
    const struct control *control = programs->control;
    return (struct sampler_status){
        hooks[programs->resume_hook], binary_registry_count(sampler->names.registry),
        binary_registry_table_bytes(sampler->names.registry),
        control->buffers[control->active_buffer & 1].counters_used, programs->counter_count};
}

void sampler_report_all_forks(struct sampler *sampler, bool wanted) {
    sampler->programs->control->report_all_forks = wanted;
}

int sampler_adopt(struct sampler *sampler, pid_t pid, struct target_sampler *sampling,
                  bool survives_exec, uint64_t matched_at, uint64_t *image) {
    sampler->programs->control->adoption = (struct adoption){
        matched_at * NSEC_PER_USEC, sampling ? sampling->slot->id : 0, survives_exec};
    CLEANUP(freep) void *sign_of_life = NULL;
    size_t size = 0;
    int r = programs_iterate(sampler->programs->adopt_fd, pid, &sign_of_life, &size);
    if (r >= 0 && image && size >= sizeof(*image))
        memcpy(image, sign_of_life, sizeof(*image));
    return r >= 0 && size == 0 ? -ESRCH : r;
}

void sampler_prepare(struct sampler *sampler, pid_t pid, uint64_t image,
                     struct target_sampler *sampling) {
    if (sampling)
        target_sampler_examine_heap(sampling, pid);
    mapping_scanner_visit(sampler->scanner, pid, image);
}

bool sampler_is_prepared(const struct sampler *sampler) {
    return mapping_scanner_is_idle(sampler->scanner) &&
           binary_registry_pending(sampler->names.registry) == 0 &&
           heap_probes_are_settled(sampler->heap_probes) &&
           runtimes_are_prepared(sampler->names.runtimes);
}

bool sampler_heap_has_failed(const struct sampler *sampler) {
    return heap_probes_have_failed(sampler->heap_probes);
}
