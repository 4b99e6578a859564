#include "store/round.h"

#include "store/retention.h"
#include "util/clock.h"

/* The last place stands for all targets that a reload has removed. */
static size_t place_of(const struct round *round, const struct window *window) {
    const struct target_policy *target = policy_find(&round->policy, window->target);
    return target ? (size_t)(target - round->policy.targets) : CONFIG_MAX_TARGETS;
}

static void count_write(struct round *round, const struct window *window, bool written) {
    size_t place = place_of(round, window);
    if (place == CONFIG_MAX_TARGETS)
        return;
    struct store_target_status *status = &round->targets[place];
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
static void write_windows(struct round *round) {
    bool failed[CONFIG_MAX_TARGETS + 1] = {0};
    struct backlog unwritten = {0};
    VECTOR_FOREACH (entry, &round->windows.entries) {
        size_t place = place_of(round, entry->window);
        if (!failed[place]) {
            int r = round->archive->fd < 0 ? round->write_result
                                           : archive_write(round->archive, entry->window,
                                                           entry->compress, &round->write_error);
            round->write_result = r < 0 ? r : round->write_result;
            failed[place] = r < 0;
            count_write(round, entry->window, r >= 0);
        }
        if (failed[place])
            VECTOR_PUSH(&unwritten.entries, *entry);
        else
            window_free(entry->window);
    }
    VECTOR_CLEAR(&round->windows.entries);
    round->windows = unwritten;
}

/* Returns whether that freed any space. */
static bool enforce_limits(struct round *round) {
    uint64_t before = retention_used(round->archive);
    round->budget = retention_budget(round->archive, disk_space_of(round->archive->fd));
    round->delete_result = retention_enforce(round->archive, clock_now(CLOCK_REALTIME),
                                             round->budget, &round->delete_error);
    round->used = retention_used(round->archive);
    return round->used < before;
}

static void take_stock(struct round *round) {
    uint64_t reach = retention_reach(round->archive, round->budget);
    for (size_t i = 0; i < round->policy.target_count; i++) {
        const struct target_policy *target = &round->policy.targets[i];
        struct store_target_status *status = &round->targets[i];
        status->reach = reach < target->retention ? reach : target->retention;

        const struct inventory *folder = archive_find(round->archive, target->name);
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

void round_run(struct round *round) {
    if (round->next_archive) {
        archive_free(round->archive);
        round->archive = TAKE(round->next_archive);
    }
    archive_set_policy(round->archive, &round->policy);

    round->write_result = archive_open(round->archive, &round->write_error);
    if (round->write_result >= 0)
        archive_refresh(round->archive);
    write_windows(round);
    if (round->archive->fd >= 0 && enforce_limits(round) && round->write_result < 0) {
        round->write_result = 0;
        write_windows(round);
        enforce_limits(round);
    }
    take_stock(round);
}
