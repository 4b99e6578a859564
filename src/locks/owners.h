/* Finds the thread or the process that holds what a thread waits for. All of it may block. */
#pragma once

#include "locks/file_holders.h"
#include "profile/snapshot.h"

struct owners;

struct ownership {
    enum snapshot_owner held_by;
    uint32_t id;                   /* as a snapshot's lock has it */
    const struct sighting *thread; /* that one, or any of that process; else NULL */
    struct file_holding file;
    /* It was found after the waiter was seen, and is true only if that has not moved since. */
    bool is_later;
};

/* Owners are looked for among `known` first, and then on the host. Both must outlive it. */
struct owners *owners_new(const struct census_source *source, const struct census *known);
void owners_free(struct owners *owners);
DEFINE_CLEANUP(struct owners, owners_free)

/* The caller frees the file's path. */
struct ownership owners_find(struct owners *owners, const struct sighting *waiter,
                             const struct lock_wait *wait);
/* Whether some search so far was cut short. */
bool owners_are_incomplete(const struct owners *owners);
/* Whether that is one thread, and no other could release the lock. */
bool owners_is_sole(struct owners *owners, const struct ownership *ownership);
