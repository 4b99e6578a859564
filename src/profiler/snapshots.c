/* Takes a target sampler's thread snapshots, one at a time, as bpf/hooks/snapshot.h describes. The
 * stacks pass through the collector like any others, which is where all that names them comes
 * together. */
#include "profiler/internal.h"

#include <bpf/bpf.h>

#include "snapshot/snapshot_builder.h"
#include "snapshot/source_lines.h"
#include "util/clock.h"

#define RETRY_PAUSE USEC_PER_MSEC
#define RETRY_LIMIT (500 * USEC_PER_MSEC)
/* How long to go on waiting when no process has been read. */
#define PATIENCE (500 * USEC_PER_MSEC)

struct asker {
    snapshot_fn done;
    void *data;
};

struct order {
    VECTOR(struct asker) askers;
    pid_list pids;
    unsigned flags;
};

struct reading {
    struct sampler *sampler;
    int iterator_fd;
    int readers_fd;
    pid_t pid;
    uint32_t serial;
    void *reports;
    size_t size;
};

/* A snapshot that has been taken. Its source lines can take seconds, and hold up no other. */
struct taken {
    struct snapshots *snapshots;
    struct order order;
    struct snapshot_builder *builder;
    struct source_lines *lines;
};

struct snapshots {
    struct target_sampler *sampling;
    struct table taken; /* by address */
    struct order next;
    struct timer start_timer;

    /* The one under way, if it has askers. */
    struct order order;
    uint32_t serial;
    uint64_t began;
    pid_list unfinished;
    size_t awaited;
    struct timer read_timer;
    struct timer deadline;
    struct raw_sums raw;
    uint64_t drain_ticket;
    struct snapshot_builder *builder;
};

static void answer(struct order *order, json_t *snapshot) {
    struct order finished = *order;
    *order = (struct order){0};
    VECTOR_FOREACH (asker, &finished.askers)
        asker->done(asker->data, snapshot);
    VECTOR_CLEAR(&finished.askers);
    VECTOR_CLEAR(&finished.pids);
}

static void set_bursting(struct target_sampler *sampling, bool bursting) {
    if (sampling->bursting == bursting)
        return;
    sampling->bursting = bursting;
    sampler_update_hooks(sampling->sampler);
}

static void keep(struct snapshots *snapshots, const struct wait_report *report) {
    const struct stack_header *stack = report_stack(report);
    struct sum sum = {
        .run = snapshots->serial,
        .side = (report->type == THREAD_CAUGHT ? 0 : SUM_UNREAD) |
                (report->waited_longer ? SUM_WAITED_LONGER : 0),
        .charge = (uint16_t)(CHARGE_SNAPSHOT | report->charge),
        .weight = report->blocked,
        .stack_at = raw_sums_store(&snapshots->raw, stack, stack_words(stack)),
    };
    VECTOR_PUSH(&snapshots->raw.sums, sum);
}

/* Returns whether the process is done with. If so its threads are all kept, caught or not. */
static bool take_census(struct snapshots *snapshots, pid_t pid, bool last) {
    CLEANUP(freep) void *reports = NULL;
    size_t size = 0;
    (void)programs_iterate(snapshots->sampling->sampler->programs->list_threads_fd, pid, &reports,
                           &size);
    const struct wait_report *report;
    for (size_t at = 0; !last && (report = report_next(reports, size, &at));)
        if (report->type == THREAD_MISSING && report->run == snapshots->serial)
            return false;
    for (size_t at = 0; (report = report_next(reports, size, &at));)
        if (report->run == snapshots->serial)
            keep(snapshots, report);
    return true;
}

static void end_pass(struct snapshots *snapshots, bool out_of_patience) {
    struct target_sampler *sampling = snapshots->sampling;
    bool last = out_of_patience || !(snapshots->order.flags & SNAPSHOT_RUNNING) ||
                clock_now(CLOCK_MONOTONIC) - snapshots->began > RETRY_LIMIT;
    timer_unset(&snapshots->deadline);
    snapshots->awaited = 0;
    for (size_t i = snapshots->unfinished.count; i-- > 0;) {
        pid_t pid = snapshots->unfinished.items[i];
        bool stuck = table_get(&sampling->sampler->snapshot_readers, (uint64_t)pid) != NULL;
        if (take_census(snapshots, pid, last || stuck))
            VECTOR_SWAP_REMOVE(&snapshots->unfinished, i);
    }

    set_bursting(sampling, snapshots->unfinished.count > 0);
    if (snapshots->unfinished.count > 0) {
        timer_set_in(&snapshots->read_timer, RETRY_PAUSE);
        return;
    }
    __atomic_store_n(&sampling->slot->snapshot, 0, __ATOMIC_SEQ_CST);
    snapshots->drain_ticket = collector_request(sampling->sampler->collector, &snapshots->raw);
}

static void on_deadline(void *data) {
    end_pass(data, true);
}

static void run_reading(void *data) {
    struct reading *job = data;
    __u32 self = (__u32)gettid();
    if (bpf_map_update_elem(job->readers_fd, &self, &self, BPF_ANY) < 0)
        return;
    (void)programs_iterate(job->iterator_fd, job->pid, &job->reports, &job->size);
    bpf_map_delete_elem(job->readers_fd, &self);
}

static void on_read(void *data, bool abandoned) {
    CLEANUP(freep) struct reading *job = data;
    CLEANUP(freep) void *reports = job->reports;
    if (abandoned)
        return;
    table_remove(&job->sampler->snapshot_readers, (uint64_t)job->pid);
    struct target_sampler *sampling = job->sampler->samplings[TARGET_SLOT(job->serial)];
    struct snapshots *snapshots = sampling ? sampling->snapshots : NULL;
    if (!snapshots || snapshots->serial != job->serial || snapshots->awaited == 0)
        return;

    const struct wait_report *report;
    for (size_t at = 0; (report = report_next(reports, job->size, &at));)
        if (report->run == snapshots->serial)
            keep(snapshots, report);
    if (--snapshots->awaited == 0)
        end_pass(snapshots, false);
    else
        timer_set_in(&snapshots->deadline, PATIENCE);
}

/* A process that is still stuck from an earlier snapshot is not waited for again. */
static void start_pass(void *data) {
    struct snapshots *snapshots = data;
    struct sampler *sampler = snapshots->sampling->sampler;
    VECTOR_FOREACH (pid, &snapshots->unfinished) {
        if (table_get(&sampler->snapshot_readers, (uint64_t)*pid))
            continue;
        struct reading *job = NEW(struct reading);
        *job = (struct reading){sampler, programs_walk_threads_fd(sampler->programs),
                                sampler->programs->snapshot_readers_fd, *pid, snapshots->serial};
        table_put(&sampler->snapshot_readers, (uint64_t)*pid, job);
        snapshots->awaited++;
        pool_submit(sampler->pool, run_reading, on_read, job);
    }
    timer_set_in(&snapshots->deadline, snapshots->awaited > 0 ? PATIENCE : 0);
}

/* The first time, this can take longer than RETRY_LIMIT. Their users report any failure. */
static void wait_for_unwinders(struct programs *programs, unsigned flags) {
    (void)programs_unwinder_fd(programs, UNWINDER_THREADS, NULL);
    if (flags & SNAPSHOT_RUNNING)
        (void)programs_unwinder_fd(programs, UNWINDER_TICK, NULL);
}

static void start_next(void *data) {
    struct snapshots *snapshots = data;
    struct target_sampler *sampling = snapshots->sampling;
    if (snapshots->order.askers.count > 0 || snapshots->next.askers.count == 0)
        return;
    snapshots->order = snapshots->next;
    snapshots->next = (struct order){0};
    snapshots->unfinished = snapshots->order.pids;
    snapshots->order.pids = (pid_list){0};
    snapshots->serial = sampler_new_id(sampling->sampler, TARGET_SLOT(sampling->slot->id));
    wait_for_unwinders(sampling->sampler->programs, snapshots->order.flags);
    snapshots->began = clock_now(CLOCK_MONOTONIC);
    snapshots->builder = snapshot_builder_new(&sampling->sampler->names, &sampling->config);
    __atomic_store_n(&sampling->slot->snapshot, snapshots->serial, __ATOMIC_SEQ_CST);
    start_pass(snapshots);
}

void snapshots_on_sum(struct snapshots *snapshots, const struct sum *sum,
                      const struct stack_header *stack) {
    if (snapshots && snapshots->builder && stack && sum->run == snapshots->serial)
        snapshot_builder_add(snapshots->builder, sum, stack);
}

static void finish(void *data) {
    CLEANUP(freep) struct taken *taken = data;
    table_remove(&taken->snapshots->taken, (uintptr_t)taken);
    source_lines_free(taken->lines);
    json_auto_t *snapshot = snapshot_builder_finish(taken->builder);
    answer(&taken->order, snapshot);
}

void snapshots_on_drained(struct snapshots *snapshots, uint64_t ticket) {
    if (!snapshots || snapshots->drain_ticket == 0 || snapshots->drain_ticket > ticket)
        return;
    struct taken *taken = NEW(struct taken);
    *taken = (struct taken){snapshots, snapshots->order, TAKE(snapshots->builder)};
    table_put(&snapshots->taken, (uintptr_t)taken, taken);
    snapshots->order = (struct order){0};
    snapshots->drain_ticket = 0;
    VECTOR_CLEAR(&snapshots->unfinished);
    timer_set_in(&snapshots->start_timer, 0);

    struct sampler *sampler = snapshots->sampling->sampler;
    if (taken->order.flags & SNAPSHOT_LINES)
        taken->lines = source_lines_new(
            &(struct source_lines_tools){sampler->loop, sampler->pool, sampler->indexer,
                                         sampler->programs->identify_fd},
            snapshot_builder_places(taken->builder), finish, taken);
    else
        finish(taken);
}

void snapshots_free(struct snapshots *snapshots) {
    if (!snapshots)
        return;
    timer_clear(&snapshots->start_timer);
    timer_clear(&snapshots->read_timer);
    timer_clear(&snapshots->deadline);
    /* These go without the lines that are still missing. */
    while (snapshots->taken.count > 0)
        finish(table_next(&snapshots->taken, &(size_t){0}));
    table_clear(&snapshots->taken, NULL);
    snapshot_builder_free(snapshots->builder);
    raw_sums_clear(&snapshots->raw);
    VECTOR_CLEAR(&snapshots->unfinished);
    answer(&snapshots->order, NULL);
    answer(&snapshots->next, NULL);
    free(snapshots);
}

/* Those who ask while one is under way share the next. */
void target_sampler_snapshot(struct target_sampler *sampling, const pid_list *pids, unsigned flags,
                             snapshot_fn done, void *data) {
    struct snapshots *snapshots = sampling->snapshots;
    if (!snapshots) {
        snapshots = sampling->snapshots = NEW(struct snapshots);
        snapshots->sampling = sampling;
        timer_init(&snapshots->start_timer, sampling->sampler->loop, start_next, snapshots);
        timer_init(&snapshots->read_timer, sampling->sampler->loop, start_pass, snapshots);
        timer_init(&snapshots->deadline, sampling->sampler->loop, on_deadline, snapshots);
    }
    VECTOR_PUSH(&snapshots->next.askers, (struct asker){done, data});
    snapshots->next.flags |= flags;
    snapshots->next.pids.count = 0;
    VECTOR_FOREACH (pid, pids)
        VECTOR_PUSH(&snapshots->next.pids, *pid);
    timer_set_in(&snapshots->start_timer, 0);
}
