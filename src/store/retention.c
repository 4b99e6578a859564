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
        used += (*folder)->bytes + (*folder)->incidents.bytes;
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

/* Each folder has two shelves, which are emptied from their old end. */
struct shelf {
    struct inventory *folder;
    bool of_incidents;
    bool refused;
};

static size_t shelf_count(const struct shelf *shelf) {
    return shelf->of_incidents ? shelf->folder->incidents.stored.count
                               : inventory_count(shelf->folder);
}

static int64_t shelf_oldest(const struct shelf *shelf) {
    return shelf->of_incidents ? shelf->folder->incidents.stored.items[0].stem.second
                               : inventory_oldest(shelf->folder)->second;
}

/* Age counts from the window's end, so that even a short retention keeps the last one a while. */
static bool oldest_has_expired(const struct policy *policy, const struct shelf *shelf,
                               uint64_t now) {
    const struct target_policy *target = policy_find(policy, shelf->folder->name);
    uint64_t retention = target ? target->retention : policy->default_retention;
    if (retention == CONFIG_FOREVER)
        return false;
    uint64_t life = retention + (target ? target->interval : 0);
    return life <= now && shelf_oldest(shelf) <= (int64_t)((now - life) / USEC_PER_SEC);
}

static bool goes_before(const struct shelf *a, const struct shelf *b) {
    return a->of_incidents != b->of_incidents ? b->of_incidents : shelf_oldest(a) < shelf_oldest(b);
}

/* The one whose oldest goes next, or NULL. */
static struct shelf *choose_shelf(const struct policy *policy, struct shelf *shelves, size_t count,
                                  uint64_t now, bool over_budget) {
    struct shelf *chosen = NULL;
    for (struct shelf *shelf = shelves; shelf < shelves + count; shelf++) {
        if (shelf->refused || shelf_count(shelf) == 0)
            continue;
        if (oldest_has_expired(policy, shelf, now))
            return shelf;
        size_t spared = !shelf->of_incidents && policy_find(policy, shelf->folder->name) ? 1 : 0;
        if (over_budget && shelf_count(shelf) > spared && (!chosen || goes_before(shelf, chosen)))
            chosen = shelf;
    }
    return chosen;
}

static int delete_oldest(const struct archive *archive, const struct shelf *shelf) {
    struct inventory *folder = shelf->folder;
    CLEANUP(closep) int fd = folder_open(archive->fd, folder->name);
    if (fd < 0 || shelf->of_incidents)
        return fd < 0 ? fd : incidents_delete_oldest(&folder->incidents, fd);
    int r = inventory_delete_oldest(folder, fd);
    if (r >= 0)
        inventory_note_change(folder, fd);
    return r;
}

int retention_enforce(struct archive *archive, uint64_t now, uint64_t budget, struct error *error) {
    size_t count = 2 * archive->folders.count;
    CLEANUP(freep) struct shelf *shelves = xcalloc(count, sizeof(*shelves));
    for (size_t i = 0; i < count; i++)
        shelves[i] = (struct shelf){archive->folders.items[i / 2], i % 2};

    int result = 0;
    for (struct shelf *shelf; (shelf = choose_shelf(&archive->policy, shelves, count, now,
                                                    retention_used(archive) > budget));) {
        int r = delete_oldest(archive, shelf);
        if (r >= 0)
            continue;
        shelf->refused = true;
        /* Other targets do not pay with their history for a folder that cannot shrink. */
        budget += shelf->of_incidents ? shelf->folder->incidents.bytes : shelf->folder->bytes;
        result = error_set(error, r, "cannot delete old %s in %s/%s: %s",
                           shelf->of_incidents ? "incidents" : "windows", archive->policy.path,
                           shelf->folder->name, strerror(-r));
    }
    return result;
}

static double bytes_needed(const struct archive *archive, uint64_t reach) {
    double bytes = 0;
    VECTOR_FOREACH (folder, &archive->folders) {
        const struct target_policy *target = policy_find(&archive->policy, (*folder)->name);
        bytes += (double)(*folder)->incidents.bytes;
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
