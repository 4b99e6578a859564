#include "store/retention.h"

#include <math.h>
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

static uint64_t reserve_of(const struct policy *policy, struct disk_space space) {
    return MIN(policy->keep_free, space.size / 100 * KEEP_FREE_MAX_PERCENT);
}

bool retention_disk_is_short(const struct archive *archive, struct disk_space space) {
    return space.available < reserve_of(&archive->policy, space);
}

uint64_t retention_budget(const struct archive *archive, struct disk_space space) {
    const struct policy *policy = &archive->policy;
    if (space.size == 0)
        return policy->max_disk;
    uint64_t reserve = reserve_of(policy, space);
    uint64_t room = retention_used(archive) + space.available;
    return MIN(policy->max_disk, room > reserve ? room - reserve : 0);
}

/* The most that one target's windows may take. The targets split what incidents leave of `budget`
 * evenly, and the others split what one does not want. */
static double fair_share(const struct archive *archive, const double *wanted, uint64_t budget) {
    double room = (double)budget;
    VECTOR_FOREACH (folder, &archive->folders)
        room -= (double)(*folder)->incidents.bytes;

    for (double share = 0;;) {
        double left = room;
        size_t wanting = 0;
        for (size_t i = 0; i < archive->policy.target_count; i++) {
            left -= wanted[i] > share ? 0 : wanted[i];
            wanting += wanted[i] > share;
        }
        if (wanting == 0)
            return INFINITY;
        if (left / (double)wanting <= share)
            return share;
        share = left / (double)wanting;
    }
}

static double present_share(const struct archive *archive, uint64_t budget) {
    double bytes[CONFIG_MAX_TARGETS] = {0};
    for (size_t i = 0; i < archive->policy.target_count; i++) {
        const struct inventory *folder = archive_find(archive, archive->policy.targets[i].name);
        bytes[i] = folder ? (double)folder->bytes : 0;
    }
    return fair_share(archive, bytes, budget);
}

/* Each folder has two shelves, which are emptied from their old end. */
struct shelf {
    struct inventory *folder;
    bool of_incidents;
    double share; /* of a folder's windows; 0 for a former target */
    bool refused;
};

static size_t shelf_count(const struct shelf *shelf) {
    return shelf->of_incidents ? shelf->folder->incidents.stored.count
                               : inventory_count(shelf->folder);
}

static uint64_t shelf_bytes(const struct shelf *shelf) {
    return shelf->of_incidents ? shelf->folder->incidents.bytes : shelf->folder->bytes;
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

enum turn {
    TURN_OVER_SHARE,
    TURN_WITHIN_SHARE,
    TURN_INCIDENTS,
};

static enum turn turn_of(const struct shelf *shelf) {
    if (shelf->of_incidents)
        return TURN_INCIDENTS;
    return (double)shelf_bytes(shelf) > shelf->share ? TURN_OVER_SHARE : TURN_WITHIN_SHARE;
}

static bool goes_before(const struct shelf *a, const struct shelf *b) {
    return turn_of(a) != turn_of(b) ? turn_of(a) < turn_of(b) : shelf_oldest(a) < shelf_oldest(b);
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

static int evict_oldest(struct archive *archive, const struct shelf *shelf, bool for_keep_free) {
    struct eviction eviction = {
        .of_incidents = shelf->of_incidents,
        .for_keep_free = for_keep_free,
        .count = 1,
        .bytes = shelf_bytes(shelf),
        .newest_second = shelf_oldest(shelf),
    };
    int r = delete_oldest(archive, shelf);
    if (r < 0)
        return r;
    eviction.bytes -= shelf_bytes(shelf);
    snprintf(eviction.target, sizeof(eviction.target), "%s", shelf->folder->name);
    evictions_add(&archive->evictions, &eviction);
    return 0;
}

static struct shelf *make_shelves(const struct archive *archive, uint64_t budget) {
    struct shelf *shelves = xcalloc(2 * archive->folders.count, sizeof(*shelves));
    double share = present_share(archive, budget);
    for (size_t i = 0; i < 2 * archive->folders.count; i++) {
        struct inventory *folder = archive->folders.items[i / 2];
        shelves[i] = (struct shelf){
            .folder = folder,
            .of_incidents = i % 2,
            .share = policy_find(&archive->policy, folder->name) ? share : 0,
        };
    }
    return shelves;
}

int retention_enforce(struct archive *archive, uint64_t now, uint64_t budget, struct error *error) {
    size_t count = 2 * archive->folders.count;
    CLEANUP(freep) struct shelf *shelves = make_shelves(archive, budget);
    bool for_keep_free = budget < archive->policy.max_disk;

    int result = 0;
    for (struct shelf *shelf; (shelf = choose_shelf(&archive->policy, shelves, count, now,
                                                    retention_used(archive) > budget));) {
        int r = oldest_has_expired(&archive->policy, shelf, now)
                    ? delete_oldest(archive, shelf)
                    : evict_oldest(archive, shelf, for_keep_free);
        if (r >= 0)
            continue;
        shelf->refused = true;
        /* Other targets do not pay with their history for a folder that cannot shrink. */
        budget += MIN(shelf_bytes(shelf), UINT64_MAX - budget);
        result = error_set(error, r, "cannot delete old %s in %s/%s: %s",
                           shelf->of_incidents ? "incidents" : "windows", archive->policy.path,
                           shelf->folder->name, strerror(-r));
    }
    return result;
}

static double bytes_per_microsecond(const struct archive *archive,
                                    const struct target_policy *target) {
    const struct inventory *folder = archive_find(archive, target->name);
    if (!folder || inventory_count(folder) == 0)
        return 0;
    double bytes = (double)folder->bytes - (double)folder->plain_bytes * folder->plain_saving;
    return bytes / (double)inventory_count(folder) * target->active_share /
           (double)target->interval;
}

void retention_reach(const struct archive *archive, uint64_t budget,
                     uint64_t reach[CONFIG_MAX_TARGETS]) {
    const struct policy *policy = &archive->policy;
    double rates[CONFIG_MAX_TARGETS] = {0};
    double wanted[CONFIG_MAX_TARGETS] = {0};
    for (size_t i = 0; i < policy->target_count; i++) {
        rates[i] = bytes_per_microsecond(archive, &policy->targets[i]);
        wanted[i] = rates[i] * (double)MIN(policy->targets[i].retention, LONGEST_REACH);
    }
    double share = fair_share(archive, wanted, budget);
    for (size_t i = 0; i < policy->target_count; i++)
        reach[i] = wanted[i] <= share ? policy->targets[i].retention
                                      : (uint64_t)(share / rates[i]) / USEC_PER_SEC * USEC_PER_SEC;
}
