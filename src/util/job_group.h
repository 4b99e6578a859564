/* Jobs of one type on the pool, each about one process, of which any may never return.
 *
 * A job is awaited until it is done or overdue. It is overdue once it has run for the group's
 * patience, or has stood in the pool's queue for that long while no job of the group finished. */
#pragma once

#include "util/pool.h"

struct job_type {
    pool_work_fn work;
    /* Overdue or not. It is also told `abandoned` if the group has been freed. */
    pool_done_fn done;
    /* On the loop, at most once a job, and while the work may be running. May be NULL. */
    void (*overdue)(void *data);
    uint64_t patience;
};

struct job_group;

/* Borrows `type`, which must outlive all jobs. */
struct job_group *job_group_new(sd_event *loop, struct pool *pool, const struct job_type *type);
/* Not from inside `overdue`. */
void job_group_free(struct job_group *group);

void job_group_submit(struct job_group *group, void *data);
/* Inside a callback, its job no longer counts. */
size_t job_group_awaited(const struct job_group *group);
