#include "runtime/runtimes.h"

#include <fcntl.h>
#include <string.h>
#include <xxhash.h>

#include "process/procfs.h"
#include "util/clock.h"
#include "util/compare.h"
#include "util/log.h"
#include "util/table.h"
#include "util/timer.h"

#define PATIENCE USEC_PER_SEC

static const struct runtime *const all_runtimes[] = {
    [RUNTIME_PERF_MAP] = &perf_map_runtime,
    [RUNTIME_HOTSPOT] = &hotspot_runtime,
};

typedef VECTOR(struct runtime_frame) runtime_frames;

/* A process that runs generated code. */
struct host {
    struct runtimes *runtimes;
    pid_t pid;
    runtime_frames wanted;
    struct table wanted_hashes; /* most frames are in many stacks */
    runtime_frames named;
    unsigned rounds_gone; /* its last samples may still be in the kernel's other buffer */
    bool superseded;      /* by exec */
    bool busy;
    bool awaited;
    uint64_t noticed_at; /* 0 once it has had its first look */
    json_t *details;

    /* The job's own while it is busy. */
    bool may_read;
    int process_fd;
    struct runtime_process process;
    void *states[COUNT_OF(all_runtimes)];
    runtime_frames naming;
    json_t *describing;
    uint64_t patience;
};

struct runtimes {
    struct pool *pool;
    struct table hosts; /* by image */
    size_t awaited;
    struct timer deadline;
    void (*done)(void *data);
    void *data;
    bool limit_reported;

    const struct programs *programs;
    struct timer next_round;
    uint64_t next_round_at;
    void (*want_round)(void *data);
    void *owner;
};

static void frames_clear(runtime_frames *frames) {
    VECTOR_FOREACH (frame, frames) {
        free(frame->function);
        VECTOR_FOREACH (name, &frame->inlined)
            free(*name);
        VECTOR_CLEAR(&frame->inlined);
    }
    VECTOR_CLEAR(frames);
}

static void host_free(void *object) {
    struct host *host = object;
    if (host->busy) /* in the hands of a stuck thread */
        return;
    for (size_t i = 0; i < COUNT_OF(all_runtimes); i++)
        if (host->states[i])
            all_runtimes[i]->free(host->states[i]);
    table_clear(&host->wanted_hashes, NULL);
    frames_clear(&host->wanted);
    frames_clear(&host->named);
    frames_clear(&host->naming);
    json_decref(host->details);
    json_decref(host->describing);
    process_facts_clear(&host->process.facts);
    closep(&host->process_fd);
    free(host);
}

static int compare_frames(const void *a, const void *b) {
    const struct runtime_frame *first = a;
    const struct runtime_frame *second = b;
    int order = COMPARE(first->address, second->address) ?: COMPARE(first->detail, second->detail);
    return order ?: COMPARE(first->runtime, second->runtime) ?: COMPARE(first->kind, second->kind);
}

static bool is_alive(const struct host *host) {
    return faccessat(host->process_fd, "stat", F_OK, 0) == 0;
}

static void run_runtime(struct host *host, const struct runtime *runtime, void *state) {
    bool is_readable = host->process.thread_fd >= 0;
    uint64_t patience = runtime->follow && is_readable ? runtime->follow(state, &host->process) : 0;
    if (patience > 0 && (host->patience == 0 || patience < host->patience))
        host->patience = patience;
    if (host->naming.count > 0)
        runtime->name(state, &host->process, host->naming.items, host->naming.count);
    if (runtime->describe && is_readable)
        runtime->describe(state, host->describing);
}

static void run_host(void *data) {
    struct host *host = data;
    struct runtime_process *process = &host->process;
    CLEANUP(closep) int thread_fd = host->may_read ? procfs_open_live_thread(host->pid) : -1;
    if (thread_fd >= 0 && is_alive(host))
        process_facts_clear(&process->facts);
    if (!is_alive(host) || (thread_fd >= 0 && process_facts_read_at(host->process_fd, thread_fd, 0,
                                                                    &process->facts) < 0))
        closep(&thread_fd);
    process->thread_fd = thread_fd;

    if (host->naming.count > 0)
        qsort(host->naming.items, host->naming.count, sizeof(*host->naming.items), compare_frames);
    host->patience = 0;
    host->describing = json_object();
    for (size_t i = 0; i < COUNT_OF(all_runtimes); i++) {
        if (!host->states[i] && thread_fd >= 0)
            host->states[i] = all_runtimes[i]->detect(process);
        if (host->states[i])
            run_runtime(host, all_runtimes[i], host->states[i]);
    }
}

static void finish_round(void *data) {
    struct runtimes *runtimes = data;
    struct host *host;
    TABLE_FOREACH (host, &runtimes->hosts)
        host->awaited = false;
    runtimes->awaited = 0;
    timer_unset(&runtimes->deadline);
    runtimes->done(runtimes->data);
}

static void on_host_done(void *data, bool abandoned);

static void start_job(struct host *host) {
    host->busy = true;
    host->may_read = !host->superseded;
    host->naming = host->wanted;
    host->wanted = (runtime_frames){0};
    pool_submit(host->runtimes->pool, run_host, on_host_done, host);
}

static void on_round_due(void *data) {
    struct runtimes *runtimes = data;
    runtimes->want_round(runtimes->owner);
}

static void take_findings(struct host *host) {
    struct runtimes *runtimes = host->runtimes;
    host->noticed_at = 0;
    if (json_object_size(host->describing) > 0) {
        json_decref(host->details);
        host->details = TAKE(host->describing);
    }
    json_decref(TAKE(host->describing));

    uint64_t due = clock_now(CLOCK_MONOTONIC) + host->patience;
    if (host->patience > 0 &&
        (!timer_is_set(&runtimes->next_round) || due < runtimes->next_round_at)) {
        runtimes->next_round_at = due;
        timer_set_at(&runtimes->next_round, due);
    }
}

static void on_host_done(void *data, bool abandoned) {
    struct host *host = data;
    host->busy = false;
    if (!abandoned)
        take_findings(host);
    if (abandoned || !host->awaited || host->wanted.count > 0) {
        frames_clear(&host->naming);
        if (!abandoned && host->awaited)
            start_job(host);
        return;
    }
    host->named = host->naming;
    host->naming = (runtime_frames){0};
    host->awaited = false;
    if (--host->runtimes->awaited == 0)
        finish_round(host->runtimes);
}

static struct host *add_host(struct runtimes *runtimes, pid_t pid, uint64_t image) {
    if (runtimes->hosts.count >= RUNTIME_MAX_PROCESSES) {
        if (!runtimes->limit_reported)
            log_warning("more than %d processes run generated code; in the rest it has no names",
                        RUNTIME_MAX_PROCESSES);
        runtimes->limit_reported = true;
        return NULL;
    }
    int process_fd = procfs_open(pid);
    if (process_fd < 0)
        return NULL;
    struct host *host = NEW(struct host);
    *host = (struct host){runtimes,
                          pid,
                          .process_fd = process_fd,
                          .process.image = image,
                          .process.claims_fd = runtimes->programs->runtime_claims_fd,
                          .process.layouts_fd = runtimes->programs->runtime_layouts_fd,
                          .noticed_at = clock_now(CLOCK_MONOTONIC)};
    table_put(&runtimes->hosts, image, host);
    return host;
}

void runtimes_notice(struct runtimes *runtimes, pid_t pid, uint64_t image) {
    struct host *host = table_get(&runtimes->hosts, image) ? NULL : add_host(runtimes, pid, image);
    if (host)
        start_job(host);
}

bool runtimes_know_library(const char *path) {
    for (size_t i = 0; i < COUNT_OF(all_runtimes); i++)
        if (all_runtimes[i]->is_library && all_runtimes[i]->is_library(path))
            return true;
    return false;
}

bool runtimes_are_prepared(const struct runtimes *runtimes) {
    const struct host *host;
    TABLE_FOREACH (host, &runtimes->hosts)
        if (host->noticed_at && clock_now(CLOCK_MONOTONIC) - host->noticed_at < PATIENCE)
            return false;
    return true;
}

void runtimes_on_exec(struct runtimes *runtimes, pid_t pid, uint64_t image) {
    struct host *host;
    TABLE_FOREACH (host, &runtimes->hosts)
        host->superseded |= host->pid == pid && host->process.image != image;
}

static struct runtime_frame frame_from(const __u64 words[2]) {
    return (struct runtime_frame){FRAME_RUNTIME_ID(words[0]), FRAME_RUNTIME_KIND(words[0]),
                                  FRAME_RUNTIME_ADDRESS(words[0]), words[1]};
}

static void want_frame(struct host *host, const __u64 words[2]) {
    if (!table_put(&host->wanted_hashes, XXH3_64bits(words, 2 * sizeof(*words)), host))
        VECTOR_PUSH(&host->wanted, frame_from(words));
}

void runtimes_want(struct runtimes *runtimes, const struct stack_header *stack) {
    /* There may be room by now for a process that was refused when it was noticed. */
    struct host *host = table_get(&runtimes->hosts, stack->image)
                            ?: add_host(runtimes, (pid_t)stack->pid, stack->image);
    const __u64 *words = stack_words(stack);
    for (size_t at = stack->kernel_words; host && at < stack->word_count;
         at += FRAME_WORDS(words[at]))
        if (words[at] & FRAME_RUNTIME_BIT)
            want_frame(host, &words[at]);
    if (host && stack->flags & STACK_THREAD_NAMED)
        want_frame(host, (__u64[2]){FRAME_IN_RUNTIME(RUNTIME_THREAD, 0, stack->tid)});
}

void runtimes_resolve(struct runtimes *runtimes, void (*done)(void *data), void *data) {
    runtimes->done = done;
    runtimes->data = data;
    timer_unset(&runtimes->next_round);
    struct host *host;
    TABLE_FOREACH (host, &runtimes->hosts) {
        host->awaited = host->wanted.count > 0 || (!host->busy && host->patience > 0);
        runtimes->awaited += host->awaited;
        if (host->awaited && !host->busy)
            start_job(host);
    }
    if (runtimes->awaited == 0)
        done(data);
    else
        timer_set_in(&runtimes->deadline, PATIENCE);
}

const struct runtime_frame *runtimes_find(const struct runtimes *runtimes, uint64_t image,
                                          const __u64 words[2]) {
    const struct host *host = table_get(&runtimes->hosts, image);
    struct runtime_frame frame = frame_from(words);
    if (!host || host->named.count == 0)
        return NULL;
    return bsearch(&frame, host->named.items, host->named.count, sizeof(frame), compare_frames);
}

bool runtimes_name_lasts(__u64 word) {
    return all_runtimes[FRAME_RUNTIME_ID(word)]->names_last;
}

const char *runtimes_thread_name(const struct runtimes *runtimes,
                                 const struct stack_header *stack) {
    const __u64 words[2] = {FRAME_IN_RUNTIME(RUNTIME_THREAD, 0, stack->tid)};
    const struct runtime_frame *thread =
        stack->flags & STACK_THREAD_NAMED ? runtimes_find(runtimes, stack->image, words) : NULL;
    if (!thread || !thread->function)
        return NULL;
    /* The thread may have been renamed since, so this must agree with what the kernel saw, unless
     * the kernel was never told a name. */
    bool agrees = strncmp(thread->function, stack->thread_name, COMM_SIZE - 1) == 0 ||
                  strncmp(stack->process_name, stack->thread_name, COMM_SIZE - 1) == 0;
    return agrees ? thread->function : NULL;
}

json_t *runtimes_describe(const struct runtimes *runtimes) {
    json_t *all = json_object();
    const struct host *host;
    TABLE_FOREACH (host, &runtimes->hosts) {
        if (!host->details || host->superseded)
            continue;
        CLEANUP(freep) char *key = xasprintf("%d", host->pid);
        json_object_set_new(all, key, json_deep_copy(host->details));
    }
    return all;
}

void runtimes_release(struct runtimes *runtimes) {
    VECTOR(uint64_t) gone = {0};
    struct host *host;
    TABLE_FOREACH (host, &runtimes->hosts) {
        table_clear(&host->wanted_hashes, NULL);
        frames_clear(&host->wanted);
        frames_clear(&host->named);
        if (!host->busy && (host->superseded || !is_alive(host)) && ++host->rounds_gone > 1)
            VECTOR_PUSH(&gone, host->process.image);
    }
    VECTOR_FOREACH (image, &gone)
        host_free(table_remove(&runtimes->hosts, *image));
    VECTOR_CLEAR(&gone);
}

struct runtimes *runtimes_new(sd_event *loop, struct pool *pool, const struct programs *programs,
                              void (*want_round)(void *data), void *data) {
    struct runtimes *runtimes = NEW(struct runtimes);
    *runtimes =
        (struct runtimes){pool, .programs = programs, .want_round = want_round, .owner = data};
    timer_init(&runtimes->next_round, loop, on_round_due, runtimes);
    timer_init(&runtimes->deadline, loop, finish_round, runtimes);
    return runtimes;
}

void runtimes_free(struct runtimes *runtimes) {
    if (!runtimes)
        return;
    timer_clear(&runtimes->deadline);
    timer_clear(&runtimes->next_round);
    table_clear(&runtimes->hosts, host_free);
    free(runtimes);
}
