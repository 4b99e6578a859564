#include "store/write_pass.h"

#include <sys/param.h>

#include "store/retention.h"
#include "util/clock.h"

/* A pass compresses for about this long, which is all that a new window may have to wait. */
#define COMPRESS_TIME (50 * USEC_PER_MSEC)
/* Then it rests, so that catching up takes a quarter of a core, and of the disk's time, at most. */
#define REST_PER_WORK 3
#define LONGEST_REST (10 * USEC_PER_SEC)

/* The last place stands for all targets that a reload has removed. */
static size_t place_of(const struct write_pass *pass, const struct window *window) {
    const struct target_policy *target = policy_find(&pass->policy, window->target);
    return target ? (size_t)(target - pass->policy.targets) : CONFIG_MAX_TARGETS;
}

static void count_write(struct write_pass *pass, const struct window *window, bool written) {
    size_t place = place_of(pass, window);
    if (place == CONFIG_MAX_TARGETS)
        return;
    struct store_target_status *status = &pass->targets[place];
    if (!written) {
        status->write_errors++;
        return;
    }
    if (window->incident)
        return;
    status->written++;
    status->last_start = window->start;
    status->last_end = window->end;
}

/* After one of a target's windows fails the rest wait, so that they reach the disk in order. */
static void write_windows(struct write_pass *pass) {
    bool failed[CONFIG_MAX_TARGETS + 1] = {0};
    struct backlog unwritten = {0};
    VECTOR_FOREACH (entry, &pass->windows.entries) {
        size_t place = place_of(pass, entry->window);
        if (!failed[place]) {
            int r = pass->archive->fd < 0 ? pass->write_result
                                          : archive_write(pass->archive, entry->window,
                                                          entry->compress, &pass->write_error);
            pass->write_result = r < 0 ? r : pass->write_result;
            failed[place] = r < 0;
            count_write(pass, entry->window, r >= 0);
        }
        if (failed[place])
            VECTOR_PUSH(&unwritten.entries, *entry);
        else
            window_free(entry->window);
    }
    VECTOR_CLEAR(&pass->windows.entries);
    pass->windows = unwritten;
}

/* Rest or no rest, it does enough to outrun what was `written`: nothing is evicted meanwhile. */
static enum compress_outcome compress_for_a_while(struct write_pass *pass, uint64_t written,
                                                  bool is_urgent) {
    struct archive *archive = pass->archive;
    uint64_t start = clock_now(CLOCK_MONOTONIC);
    bool is_rested = is_urgent || start >= archive->rest_until;
    struct compress_allowance allowance = {
        .bytes = 2 * written,
        .deadline = is_rested ? start + COMPRESS_TIME : 0,
    };
    enum compress_outcome outcome =
        compress_oldest(archive, pass->budget, allowance, &pass->compression);
    uint64_t end = clock_now(CLOCK_MONOTONIC);
    if (is_urgent || outcome != COMPRESS_PAUSED)
        archive->rest_until = 0;
    else if (is_rested)
        archive->rest_until = end + MIN((end - start) * REST_PER_WORK, LONGEST_REST);
    return outcome;
}

static int delete_down_to(struct write_pass *pass, uint64_t bytes) {
    return retention_enforce(pass->archive, clock_now(CLOCK_REALTIME), bytes, &pass->delete_error);
}

/* Expires, then compresses, and evicts only when that can do no more. */
static void enforce_limits(struct write_pass *pass, uint64_t written) {
    struct archive *archive = pass->archive;
    struct disk_space space = disk_space_of(archive->fd);
    pass->budget = retention_budget(archive, space);
    pass->delete_result = delete_down_to(pass, UINT64_MAX);

    enum compress_outcome outcome =
        compress_for_a_while(pass, written, retention_disk_is_short(archive, space));
    uint64_t used = retention_used(archive);
    if (outcome != COMPRESS_PAUSED && used > pass->budget)
        pass->delete_result =
            delete_down_to(pass, outcome == COMPRESS_NO_ROOM ? used - 1 : pass->budget);
    pass->used = retention_used(archive);
    pass->is_unfinished =
        outcome == COMPRESS_PAUSED || (outcome == COMPRESS_NO_ROOM && pass->used < used);
}

/* Returns whether the limits freed any space. */
static bool write_within_limits(struct write_pass *pass) {
    uint64_t before = retention_used(pass->archive);
    write_windows(pass);
    if (pass->archive->fd < 0)
        return false;
    uint64_t after = retention_used(pass->archive);
    enforce_limits(pass, after - MIN(before, after));
    return pass->used < after;
}

/* How well windows compress matters only for a target that does not fit without it. */
static void estimate_reach(const struct write_pass *pass, uint64_t reach[CONFIG_MAX_TARGETS]) {
    retention_reach(pass->archive, pass->budget, reach);
    for (size_t i = 0; i < pass->policy.target_count; i++) {
        struct inventory *folder = archive_find(pass->archive, pass->policy.targets[i].name);
        if (folder && reach[i] < pass->policy.targets[i].retention)
            compress_sample(pass->archive, folder);
    }
    retention_reach(pass->archive, pass->budget, reach);
}

static void take_stock(struct write_pass *pass) {
    uint64_t reach[CONFIG_MAX_TARGETS];
    estimate_reach(pass, reach);
    for (size_t i = 0; i < pass->policy.target_count; i++) {
        const struct target_policy *target = &pass->policy.targets[i];
        struct store_target_status *status = &pass->targets[i];
        status->reach = reach[i];

        const struct inventory *folder = archive_find(pass->archive, target->name);
        if (!folder)
            continue;
        status->incidents = folder->incidents.stored.count;
        status->incident_bytes = folder->incidents.bytes;
        const struct stored_window *oldest = inventory_oldest(folder);
        if (!oldest)
            continue;
        status->windows = inventory_count(folder);
        status->bytes = folder->bytes;
        status->oldest_start = (uint64_t)oldest->second * USEC_PER_SEC;
    }
}

void write_pass_run(struct write_pass *pass) {
    if (pass->next_archive) {
        archive_free(pass->archive);
        pass->archive = TAKE(pass->next_archive);
    }
    archive_set_policy(pass->archive, &pass->policy);

    pass->write_result = archive_open(pass->archive, &pass->write_error);
    if (pass->write_result >= 0)
        archive_refresh(pass->archive);
    if (write_within_limits(pass) && pass->write_result < 0) {
        pass->write_result = 0;
        write_within_limits(pass);
    }
    take_stock(pass);
}
