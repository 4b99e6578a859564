/* Finds the process that holds the lock on a file for which a thread waits. All of it blocks.
 *
 * A POSIX lock belongs to a process. The others belong to an open file, which is inherited, so the
 * process that took one may be gone: `flock 9` in a script always is. Descriptors tell who has it.
 */
#pragma once

#include "locks/lock_wait.h"

struct file_holders;

struct file_holding {
    char *path;   /* the caller's to free; NULL if it is unknown */
    uint32_t pid; /* of one holder; 0 if none is known */
    struct file_lock lock;
};

/* Reads /proc/locks. Both arguments must outlive it. */
struct file_holders *file_holders_new(const struct census_source *source,
                                      const struct census *host);
/* Accepts NULL. */
void file_holders_free(struct file_holders *holders);

struct file_holding file_holders_find(struct file_holders *holders, const struct sighting *waiter,
                                      const struct lock_wait *wait);
/* Whether the search of descriptors has run out of time or room. */
bool file_holders_are_partial(const struct file_holders *holders);
/* Whether no other process could release that lock. */
bool file_holders_is_sole(struct file_holders *holders, const struct file_holding *holding);
