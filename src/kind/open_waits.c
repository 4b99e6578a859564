#include "kind/open_waits.h"

#include <string.h>

#include "util/clock.h"
#include "util/log.h"
#include "util/table.h"
#include "util/timer.h"

/* How long to go on waiting when no process has been described. */
#define PATIENCE (500 * USEC_PER_MSEC)

struct remembered {
    uint64_t key;
    uint32_t run;
    bool used;
    struct stack_header header; /* its words follow */
};

struct description {
    struct open_waits *waits;
    int iterator_fd;
    pid_t pid;
    uint64_t round;
    void *reports;
    size_t size;
};

struct open_waits {
    struct pool *pool;
    struct programs *programs;
    waits_charged_fn charged;
    void *data;

    struct table remembered;
    struct table descriptions; /* under way, by PID */
    uint64_t round;
    size_t awaited;
    struct timer deadline;
    struct raw_sums raw;
};

static uint64_t key_of(const struct wait_report *report) {
    return report->stack_hash ^ report->run;
}

static void remember(struct open_waits *waits, const struct wait_report *report) {
    size_t bytes = stack_bytes(report_stack(report));
    struct remembered *stack = xcalloc(1, offsetof(struct remembered, header) + bytes);
    *stack = (struct remembered){key_of(report), report->run, true};
    memcpy((char *)stack + offsetof(struct remembered, header), report_stack(report), bytes);
    free(table_put(&waits->remembered, stack->key, stack));
}

static void forget_unused(struct open_waits *waits) {
    VECTOR(uint64_t) unused = {0};
    struct remembered *stack;
    TABLE_FOREACH (stack, &waits->remembered) {
        const struct target_slot *slot =
            &waits->programs->control->targets[TARGET_SLOT(stack->run)];
        if (slot->run != stack->run || (slot->cutting && !stack->used))
            VECTOR_PUSH(&unused, stack->key);
        stack->used &= !slot->cutting;
    }
    VECTOR_FOREACH (key, &unused)
        free(table_remove(&waits->remembered, *key));
    VECTOR_CLEAR(&unused);
}

static void charge(struct open_waits *waits, const struct wait_report *report) {
    struct stack_header header = *report_stack(report);
    const __u64 *words = stack_words(report_stack(report));
    struct remembered *stack = table_get(&waits->remembered, key_of(report));
    if (stack) {
        stack->used = true;
        header.flags = stack->header.flags;
        header.word_count = stack->header.word_count;
        header.kernel_words = stack->header.kernel_words;
        words = stack_words(&stack->header);
    }

    uint64_t edge = waits->programs->control->targets[TARGET_SLOT(report->run)].edge;
    struct sum sum = {.run = report->run,
                      .side = !(edge & 1),
                      .stack_at = raw_sums_store(&waits->raw, &header, words)};
    const uint64_t parts[][2] = {{report->charge, report->blocked},
                                 {CHARGE_RUNQUEUE, report->runnable}};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        sum.charge = (uint16_t)parts[i][0];
        sum.weight = parts[i][1];
        if (sum.weight > 0)
            VECTOR_PUSH(&waits->raw.sums, sum);
    }
}

static void describe(struct open_waits *waits, pid_t pid);

/* Returns whether any thread was left uncharged for want of a stack. */
static bool run_charging_pass(struct open_waits *waits, bool final) {
    CLEANUP(freep) void *reports = NULL;
    size_t size = 0;
    waits->programs->control->charge_undescribed = final;
    int r = programs_iterate(waits->programs->charge_waits_fd, 0, &reports, &size);
    if (r < 0)
        log_warning("cannot charge the threads that are asleep: %s", strerror(-r));

    bool incomplete = false;
    const struct wait_report *report;
    for (size_t at = 0; (report = report_next(reports, size, &at));) {
        incomplete |= report->type == WAIT_UNDESCRIBED;
        if (report->type == WAIT_UNDESCRIBED)
            describe(waits, (pid_t)report_stack(report)->pid);
        else
            charge(waits, report);
    }
    return incomplete;
}

static void deliver(struct open_waits *waits) {
    forget_unused(waits);
    struct raw_sums raw = waits->raw;
    waits->raw = (struct raw_sums){0};
    waits->charged(waits->data, &raw);
    raw_sums_clear(&raw);
}

static void finish(void *data) {
    struct open_waits *waits = data;
    struct description *description;
    TABLE_FOREACH (description, &waits->descriptions)
        if (description->round + 1 == waits->round) /* a round's lateness may be the daemon's own */
            log_warning("process %d is not answering, and may be stuck holding its mmap_lock; "
                        "until it does, its waits are kept without their user frames",
                        description->pid);
    timer_unset(&waits->deadline);
    waits->round++;
    waits->awaited = 0;
    run_charging_pass(waits, true);
    deliver(waits);
}

static void run_description(void *data) {
    struct description *job = data;
    (void)programs_iterate(job->iterator_fd, job->pid, &job->reports, &job->size);
}

static void on_described(void *data, bool abandoned) {
    CLEANUP(freep) struct description *job = data;
    CLEANUP(freep) void *reports = job->reports;
    if (abandoned)
        return;

    struct open_waits *waits = job->waits;
    table_remove(&waits->descriptions, (uint64_t)job->pid);
    const struct wait_report *report;
    for (size_t at = 0; (report = report_next(reports, job->size, &at));)
        remember(waits, report);
    if (job->round != waits->round)
        return;
    if (--waits->awaited == 0)
        finish(waits);
    else
        timer_set_in(&waits->deadline, PATIENCE);
}

/* A process that is still stuck from an earlier round is not waited for again. */
static void describe(struct open_waits *waits, pid_t pid) {
    if (pid == 0 || table_get(&waits->descriptions, (uint64_t)pid))
        return;
    struct description *job = NEW(struct description);
    *job =
        (struct description){waits, programs_walk_threads_fd(waits->programs), pid, waits->round};
    table_put(&waits->descriptions, (uint64_t)pid, job);
    waits->awaited++;
    pool_submit(waits->pool, run_description, on_described, job);
}

void open_waits_charge(struct open_waits *waits) {
    if (!run_charging_pass(waits, false))
        deliver(waits);
    else if (waits->awaited == 0)
        finish(waits);
    else
        timer_set_in(&waits->deadline, PATIENCE);
}

void open_waits_use_binaries(const struct open_waits *waits, struct binary_registry *registry) {
    const struct remembered *stack;
    TABLE_FOREACH (stack, &waits->remembered) {
        const __u64 *words = stack_words(&stack->header);
        for (size_t at = stack->header.kernel_words; at < stack->header.word_count;
             at += FRAME_WORDS(words[at]))
            if (!(words[at] & FRAME_RUNTIME_BIT))
                binary_registry_use(registry, FRAME_BINARY_ID(words[at]));
    }
}

struct open_waits *open_waits_new(sd_event *loop, struct pool *pool, struct programs *programs,
                                  waits_charged_fn charged, void *data) {
    struct open_waits *waits = NEW(struct open_waits);
    *waits = (struct open_waits){pool, programs, charged, data};
    timer_init(&waits->deadline, loop, finish, waits);
    return waits;
}

void open_waits_free(struct open_waits *waits) {
    if (!waits)
        return;
    timer_clear(&waits->deadline);
    table_clear(&waits->remembered, free);
    table_clear(&waits->descriptions, NULL);
    raw_sums_clear(&waits->raw);
    free(waits);
}
