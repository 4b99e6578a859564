/* Looks for one target's deadlocks again and again. A look walks no stack and reads nothing in
 * /proc, unless some thread has been waiting for a lock since the last one. */
#pragma once

#include "config/config.h"
#include "locks/lock_search.h"

struct deadlock_watch;

/* `found` is borrowed, and only its deadlocks count. It is NULL if the watch is being freed. */
typedef void (*deadlock_fn)(void *data, struct snapshot *found);

struct deadlock_watch *deadlock_watch_new(const struct lock_tools *tools,
                                          struct lock_searcher *searcher);
void deadlock_watch_free(struct deadlock_watch *watch);

/* Those who ask while a look is under way share it. `done` is never called from inside this. */
void deadlock_watch_look(struct deadlock_watch *watch, const pid_list *pids, deadlock_fn done,
                         void *data);
