#include "store/store.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "config/value.h"
#include "store/folder.h"
#include "store/write_pass.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/timer.h"

/* Passes that no window asks for: to try again, and to expire windows while nothing is sampled. */
#define RETRY_INTERVAL (10 * USEC_PER_SEC)
#define IDLE_INTERVAL (300 * USEC_PER_SEC)
/* A pass that takes this long means that the disk is stuck. */
#define STALL_TIME (30 * USEC_PER_SEC)

struct waiter {
    store_synced_fn done;
    void *data;
};

typedef VECTOR(struct waiter) waiter_list;

struct job {
    struct write_pass pass;
    struct store *store;
    waiter_list waiters;
};

struct store {
    struct pool *pool;
    struct timer timer;
    struct policy policy;
    struct store_target_status targets[CONFIG_MAX_TARGETS]; /* in the policy's order */
    uint64_t bytes;
    uint64_t budget;

    /* What the next pass gets. One runs at a time, and has the archive meanwhile. */
    struct archive *archive;
    struct archive *next_archive;
    struct backlog backlog;
    waiter_list waiters;
    bool pass_wanted;
    size_t windows_in_pass;

    /* What has been said, so that it is said once. */
    int write_result;
    struct error write_error;
    uint64_t dropped; /* since writing last worked */
    bool said_cannot_delete;
    bool said_compressing;
    bool said_cannot_compress;
    bool said_over_budget;
    bool said_group_refused;
};

static struct store_target_status *find_status(struct store *store, const char *name) {
    const struct target_policy *target = policy_find(&store->policy, name);
    return target ? &store->targets[target - store->policy.targets] : NULL;
}

static void trim_backlog(struct store *store) {
    for (struct window *window; (window = backlog_take_excess(&store->backlog));) {
        if (store->dropped++ == 0)
            log_error("too many windows wait for %s; dropping the oldest", store->policy.path);
        struct store_target_status *status = find_status(store, window->target);
        if (status)
            status->dropped++;
        window_free(window);
    }
}

static void set_write_result(struct store *store, int result, const struct error *error) {
    if (result < 0 && result != store->write_result)
        log_error("%s; windows wait in memory until this is put right", error->text);
    if (result < 0)
        store->write_error = *error;
    if (result >= 0 && store->write_result < 0) {
        if (store->dropped)
            log_warning("recovered: writing to %s again; %" PRIu64 " windows were dropped",
                        store->policy.path, store->dropped);
        else
            log_info("recovered: writing to %s again; no window was lost", store->policy.path);
        store->dropped = 0;
    }
    store->write_result = result;
}

/* Whether `trouble` is news. */
static bool begins(bool *said, bool trouble) {
    bool news = trouble && !*said;
    *said = trouble;
    return news;
}

static const char *binding_limit(const struct write_pass *pass) {
    return pass->budget == pass->policy.max_disk ? "max_disk" : "keep_free";
}

static void report_compression(struct store *store, const struct write_pass *pass) {
    const struct compress_report *compression = &pass->compression;
    if (compression->compressed > 0 && begins(&store->said_compressing, true))
        log_info("%s has reached the %s that %s allows; compressing the oldest windows",
                 pass->policy.path, value_format_size(pass->budget).text, binding_limit(pass));
    if ((compression->compressed > 0 || compression->result < 0) &&
        begins(&store->said_cannot_compress, compression->result < 0))
        log_warning("%s", compression->error.text);
}

static void report(struct store *store, const struct write_pass *pass) {
    const char *path = pass->policy.path;
    if (store->archive->replaced && pass->write_result >= 0)
        log_warning("%s was deleted or replaced; writing to a new directory there", path);
    store->archive->replaced = false;
    set_write_result(store, pass->write_result, &pass->write_error);
    if (begins(&store->said_group_refused, store->archive->group_refused))
        log_warning("cannot give the files in %s to output_group; add stackd's user to that group",
                    path);
    report_compression(store, pass);
    evictions_log_if_due(&store->archive->evictions, clock_now(CLOCK_MONOTONIC));
    if (pass->write_result < 0)
        return;

    if (begins(&store->said_cannot_delete, pass->delete_result < 0))
        log_error("%s", pass->delete_error.text);
    if (pass->delete_result >= 0 && !pass->is_unfinished &&
        begins(&store->said_over_budget, pass->used > pass->budget))
        log_warning("%s leaves only %s for %s; keeping just each target's newest window",
                    binding_limit(pass), value_format_size(pass->budget).text, path);
}

static void update_status(struct store *store, const struct write_pass *pass) {
    store->bytes = pass->used;
    store->budget = pass->budget;
    for (size_t i = 0; i < pass->policy.target_count; i++) {
        struct store_target_status *status = find_status(store, pass->policy.targets[i].name);
        if (!status)
            continue;
        struct store_target_status latest = pass->targets[i];
        if (latest.written == 0) {
            latest.last_start = status->last_start;
            latest.last_end = status->last_end;
        }
        latest.written += status->written;
        latest.write_errors += status->write_errors;
        latest.dropped = status->dropped;
        *status = latest;
    }
}

static void set_timer_for_next_pass(struct store *store, const struct write_pass *pass) {
    uint64_t now = clock_now(CLOCK_MONOTONIC);
    uint64_t next = now + (store->write_result < 0 ? RETRY_INTERVAL : IDLE_INTERVAL);
    if (store->archive->evictions.sums.count > 0)
        next = MIN(next, store->archive->evictions.quiet_until);
    if (pass->is_unfinished)
        next = MIN(next, MAX(now, store->archive->rest_until));
    timer_set_at(&store->timer, next);
}

static void ask_for_pass(struct store *store);

static void finish_pass(struct store *store, struct job *job) {
    struct write_pass *pass = &job->pass;
    bool all_written = pass->windows.entries.count == 0;
    store->archive = TAKE(pass->archive);
    store->windows_in_pass = 0;
    update_status(store, pass);
    report(store, pass);

    backlog_append(&pass->windows, &store->backlog);
    backlog_append(&store->backlog, &pass->windows);
    if (store->write_result < 0)
        trim_backlog(store);

    set_timer_for_next_pass(store, pass);
    if (store->pass_wanted)
        ask_for_pass(store);
    VECTOR_FOREACH (waiter, &job->waiters)
        waiter->done(waiter->data, all_written ? NULL : pass->write_error.text);
}

static void run_job(void *data) {
    write_pass_run(&((struct job *)data)->pass);
}

static void on_job_done(void *data, bool abandoned) {
    struct job *job = data;
    if (!abandoned)
        finish_pass(job->store, job);
    archive_free(job->pass.archive);
    archive_free(job->pass.next_archive);
    backlog_clear(&job->pass.windows);
    VECTOR_CLEAR(&job->waiters);
    free(job);
}

static void ask_for_pass(struct store *store) {
    store->pass_wanted = !store->archive;
    if (!store->archive)
        return;

    struct job *job = NEW(struct job);
    job->store = store;
    job->waiters = store->waiters;
    store->waiters = (waiter_list){0};
    job->pass.policy = store->policy;
    job->pass.archive = TAKE(store->archive);
    job->pass.next_archive = TAKE(store->next_archive);
    store->windows_in_pass = store->backlog.entries.count;
    backlog_append(&job->pass.windows, &store->backlog);

    timer_set_in(&store->timer, STALL_TIME);
    pool_submit_urgent(store->pool, run_job, on_job_done, job);
}

static void on_timer(void *data) {
    struct store *store = data;
    if (store->archive) {
        ask_for_pass(store);
        return;
    }
    struct error stall;
    error_format(&stall, "%s has not answered for %s", store->policy.path,
                 value_format_duration(STALL_TIME).text);
    set_write_result(store, -ETIMEDOUT, &stall);
}

int store_new(struct pool *pool, const struct config *config, struct store **result,
              struct error *error) {
    CLEANUP(store_freep) struct store *store = NEW(struct store);
    store->pool = pool;
    policy_init(&store->policy, config);
    store->archive = archive_new(&store->policy);

    /* Any other failure may pass, and the first pass reports it. */
    if (archive_open(store->archive, error) == -EBUSY)
        return -EBUSY;
    timer_init(&store->timer, pool_loop(pool), on_timer, store);
    ask_for_pass(store);
    *result = TAKE(store);
    return 0;
}

void store_free(struct store *store) {
    if (!store)
        return;
    size_t unwritten = store->backlog.entries.count;
    if (unwritten > 0 && store->write_result < 0)
        log_error("%zu windows were never written: %s", unwritten, store->write_error.text);
    timer_clear(&store->timer);
    archive_free(store->archive);
    archive_free(store->next_archive);
    backlog_clear(&store->backlog);
    VECTOR_CLEAR(&store->waiters);
    free(store);
}

int store_reconfigure(struct store *store, const struct config *config, struct error *error) {
    CLEANUP(freep) struct policy *policy = NEW(struct policy);
    policy_init(policy, config);
    if (!folder_same(policy->path, store->policy.path)) {
        CLEANUP(archive_freep) struct archive *next = archive_new(policy);
        int r = archive_open(next, error);
        if (r < 0)
            return r;
        archive_free(store->next_archive);
        store->next_archive = TAKE(next);
    }

    struct store_target_status targets[CONFIG_MAX_TARGETS] = {0};
    for (size_t i = 0; i < policy->target_count; i++)
        targets[i] = store_target_status(store, policy->targets[i].name);
    memcpy(store->targets, targets, sizeof(targets));
    store->policy = *policy;
    ask_for_pass(store);
    return 0;
}

void store_submit(struct store *store, struct window *window) {
    const struct target_policy *target = policy_find(&store->policy, window->target);
    backlog_add(&store->backlog, window, target && target->compress);
    if (store->write_result < 0)
        trim_backlog(store);
    ask_for_pass(store);
}

void store_sync(struct store *store, store_synced_fn done, void *data) {
    VECTOR_PUSH(&store->waiters, (struct waiter){done, data});
    ask_for_pass(store);
}

struct store_status store_status(const struct store *store) {
    return (struct store_status){
        .bytes = store->bytes,
        .budget = store->budget,
        .unwritten = store->backlog.entries.count + store->windows_in_pass,
        .failure = store->write_result < 0 ? store->write_error.text : NULL,
    };
}

struct store_target_status store_target_status(const struct store *store, const char *target) {
    const struct target_policy *found = policy_find(&store->policy, target);
    return found ? store->targets[found - store->policy.targets] : (struct store_target_status){0};
}

int store_write_to(const char *directory, const struct window *window, bool compress,
                   struct error *error) {
    CLEANUP(closep) int fd = folder_create_path(directory);
    struct written_window written;
    int r = fd < 0
                ? fd
                : window_write(fd, window, (struct write_options){compress, (gid_t)-1}, &written);
    return r < 0 ? error_set(error, r, "cannot write to %s: %s", directory, strerror(-r)) : 0;
}
