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

/* Deletes the windows that are too old at `now`, then the oldest of all until the rest fit in
 * `budget`. Incidents go last, and a target's newest window never goes for lack of space. A folder
 * that refuses is reported, and does not stop the work in others. */
int retention_enforce(struct archive *archive, uint64_t now, uint64_t budget, struct error *error);

/* How far back `budget` lets every target keep windows of their present mean size.
 * CONFIG_FOREVER if each can keep its whole retention. */
uint64_t retention_reach(const struct archive *archive, uint64_t budget);
