/* Decides which windows go, and deletes them. */
#pragma once

#include "store/archive.h"

struct disk_space {
    uint64_t size; /* of the file system; 0 if unknown */
    uint64_t available;
};

struct disk_space disk_space_of(int fd);

/* How many bytes the windows may take in all: max_disk, or less for the sake of keep_free. */
uint64_t retention_budget(const struct archive *archive, struct disk_space space);
uint64_t retention_used(const struct archive *archive);

/* Whether the file system has less free space than keep_free asks for. */
bool retention_disk_is_short(const struct archive *archive, struct disk_space space);

/* Deletes the windows that are too old at `now`, then more until the rest fit in `budget`: the
 * oldest of the targets that have more than their share. Incidents go last, and a target's newest
 * window never goes for lack of space. What goes for space is added to the archive's evictions. A
 * folder that refuses is reported, and does not stop the work in others. */
int retention_enforce(struct archive *archive, uint64_t now, uint64_t budget, struct error *error);

/* How far back `budget` lets each target keep windows of their present mean size, once compressed:
 * at most its retention. In the order of the policy's targets. */
void retention_reach(const struct archive *archive, uint64_t budget,
                     uint64_t reach[CONFIG_MAX_TARGETS]);
