/* Follows each waiter to its lock's owner, and on from there, and proves the cycles.
 *
 * Threads are seen one after another while they run on, so a busy lock can show a cycle that never
 * was. One is a deadlock only if two later looks find that no member has run, and that each of its
 * locks still has the same owner. */
#pragma once

#include "locks/lock_wait.h"
#include "profile/snapshot.h"

/* Blocks. The result has the deadlocks, and as its outsiders every waiter and owner. */
struct snapshot *wait_graph_find(const struct census *threads, const struct census_source *source,
                                 const struct lock_reader *const *readers);

/* Moves all that `found` knows to `snapshot`. */
void wait_graph_merge(struct snapshot *snapshot, struct snapshot *found);
