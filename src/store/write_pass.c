#include "store/write_pass.h"

#include "store/retention.h"
#include "util/clock.h"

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

/* Returns whether that freed any space. */
static bool enforce_limits(struct write_pass *pass) {
    uint64_t before = retention_used(pass->archive);
    pass->budget = retention_budget(pass->archive, disk_space_of(pass->archive->fd));
    pass->delete_result = retention_enforce(pass->archive, clock_now(CLOCK_REALTIME), pass->budget,
                                            &pass->delete_error);
    pass->used = retention_used(pass->archive);
    return pass->used < before;
}

static void take_stock(struct write_pass *pass) {
    uint64_t reach = retention_reach(pass->archive, pass->budget);
    for (size_t i = 0; i < pass->policy.target_count; i++) {
        const struct target_policy *target = &pass->policy.targets[i];
        struct store_target_status *status = &pass->targets[i];
        status->reach = reach < target->retention ? reach : target->retention;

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
    write_windows(pass);
    if (pass->archive->fd >= 0 && enforce_limits(pass) && pass->write_result < 0) {
        pass->write_result = 0;
        write_windows(pass);
        enforce_limits(pass);
    }
    take_stock(pass);
}
