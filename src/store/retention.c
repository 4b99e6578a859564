#include "store/retention.h"

#include <string.h>
#include <sys/param.h>
#include <sys/statvfs.h>

#include "store/folder.h"
#include "util/clock.h"

enum {
    KEEP_FREE_MAX_PERCENT = 5
};

#define LONGEST_REACH (USEC_PER_SEC * 100 * 365 * 24 * 60 * 60)

struct disk_space disk_space_of(int fd) {
    struct statvfs status;
    if (fstatvfs(fd, &status) < 0)
        return (struct disk_space){0};
    return (struct disk_space){status.f_blocks * status.f_frsize,
                               status.f_bavail * status.f_frsize};
}

uint64_t retention_used(const struct archive *archive) {
    uint64_t used = 0;
    VECTOR_FOREACH (folder, &archive->folders)
        used += (*folder)->bytes;
    return used;
}

uint64_t retention_budget(const struct archive *archive, struct disk_space space) {
    const struct policy *policy = &archive->policy;
    if (space.size == 0)
        return policy->max_disk;
    uint64_t reserve = MIN(policy->keep_free, space.size / 100 * KEEP_FREE_MAX_PERCENT);
    uint64_t room = retention_used(archive) + space.available;
    return MIN(policy->max_disk, room > reserve ? room - reserve : 0);
}

/* Age counts from the window's end, so that even a short retention keeps the last one a while. */
static bool oldest_has_expired(const struct policy *policy, const struct inventory *folder,
                               uint64_t now) {
    const struct stored_window *oldest = inventory_oldest(folder);
    const struct target_policy *target = policy_find(policy, folder->name);
    uint64_t retention = target ? target->retention : policy->default_retention;
    if (!oldest || retention == CONFIG_FOREVER)
        return false;
    uint64_t life = retention + (target ? target->interval : 0);
    return life <= now && oldest->second <= (int64_t)((now - life) / USEC_PER_SEC);
}

/* The place in archive->folders of the one whose oldest window goes next, or -1. */
static ssize_t choose_folder(const struct archive *archive, const bool *refused, uint64_t now,
                             bool over_budget) {
    ssize_t chosen = -1;
    int64_t oldest = INT64_MAX;
    for (size_t i = 0; i < archive->folders.count; i++) {
        const struct inventory *folder = archive->folders.items[i];
        if (refused[i])
            continue;
        if (oldest_has_expired(&archive->policy, folder, now))
            return (ssize_t)i;
        size_t spared = policy_find(&archive->policy, folder->name) ? 1 : 0;
        if (over_budget && inventory_count(folder) > spared &&
            inventory_oldest(folder)->second < oldest) {
            oldest = inventory_oldest(folder)->second;
            chosen = (ssize_t)i;
        }
    }
    return chosen;
}

static int delete_oldest(const struct archive *archive, struct inventory *folder) {
    CLEANUP(closep) int fd = folder_open(archive->fd, folder->name);
    int r = fd < 0 ? fd : inventory_delete_oldest(folder, fd);
    if (r >= 0)
        inventory_note_change(folder, fd);
    return r;
}

int retention_enforce(struct archive *archive, uint64_t now, uint64_t budget, struct error *error) {
    CLEANUP(freep) bool *refused = xcalloc(archive->folders.count, sizeof(*refused));
    int result = 0;
    for (;;) {
        ssize_t chosen = choose_folder(archive, refused, now, retention_used(archive) > budget);
        if (chosen < 0)
            return result;
        struct inventory *folder = archive->folders.items[chosen];
        int r = delete_oldest(archive, folder);
        if (r >= 0)
            continue;
        refused[chosen] = true;
        /* Other targets do not pay with their history for a folder that cannot shrink. */
        budget += folder->bytes;
        result = error_set(error, r, "cannot delete old windows in %s/%s: %s", archive->policy.path,
                           folder->name, strerror(-r));
    }
}

static double bytes_needed(const struct archive *archive, uint64_t reach) {
    double bytes = 0;
    VECTOR_FOREACH (folder, &archive->folders) {
        const struct target_policy *target = policy_find(&archive->policy, (*folder)->name);
        if (!target || inventory_count(*folder) == 0)
            continue;
        double mean_size = (double)(*folder)->bytes / (double)inventory_count(*folder);
        bytes += mean_size * target->active_share * (double)MIN(reach, target->retention) /
                 (double)target->interval;
    }
    return bytes;
}

uint64_t retention_reach(const struct archive *archive, uint64_t budget) {
    uint64_t fits = 0;
    uint64_t too_long = LONGEST_REACH;
    if (bytes_needed(archive, too_long) <= (double)budget)
        return CONFIG_FOREVER;
    while (too_long - fits > USEC_PER_SEC) {
        uint64_t middle = fits + (too_long - fits) / 2;
        if (bytes_needed(archive, middle) <= (double)budget)
            fits = middle;
        else
            too_long = middle;
    }
    return fits;
}
