/* Decides which target each process belongs to, and keeps the targets' rosters. It learns of
 * changes from the kernel, through its caller. Targets are named by their place in the config. */
#pragma once

#include "process/roster.h"
#include "util/pool.h"

#define NO_TARGET SIZE_MAX

struct tracker;

/* Puts a process in a target, or in NO_TARGET. Fails if it is gone. `is_new` is false if it was
 * there already, and only `survives_exec` has changed. */
struct assignment {
    pid_t pid;
    size_t target;
    bool survives_exec;
    bool is_new;
    uint64_t matched_at;
};

typedef int (*assign_fn)(void *data, const struct assignment *assignment);

struct tracker *tracker_new(sd_event *loop, struct pool *pool, assign_fn assign, void *data);
/* Free the pool first. */
void tracker_free(struct tracker *tracker);

/* Looks at every process anew. `rosters` has one for each target; one that the last call also had
 * keeps its members. All must stay valid until the next call. */
void tracker_configure(struct tracker *tracker, const struct config *config,
                       struct roster *const *rosters);
/* For when it has heard nothing for a while. */
void tracker_rescan(struct tracker *tracker);
/* Whether the processes that were running at either of those calls have all been placed. */
bool tracker_is_settled(const struct tracker *tracker);
/* Whether tracker_on_fork should hear of forks outside targets too. */
bool tracker_wants_all_forks(const struct tracker *tracker);

/* `target` is where the kernel has the process now. */
void tracker_on_fork(struct tracker *tracker, pid_t pid, pid_t parent, size_t target,
                     const char *comm);
void tracker_on_exec(struct tracker *tracker, pid_t pid, size_t target, const char *comm);
void tracker_on_change(struct tracker *tracker, pid_t pid);
void tracker_on_exit(struct tracker *tracker, pid_t pid);
void tracker_on_news_lost(struct tracker *tracker);
