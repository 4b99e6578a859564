/* Runs work that may block on other threads, so that the event loop never does.
 *
 * Reading a target's /proc files or memory waits for its mmap_lock, perhaps for ever. A job that
 * stalls therefore keeps only its own thread: when others wait behind it, the pool starts more. */
#pragma once

#include <stdbool.h>
#include <systemd/sd-event.h>

#include "util/base.h"

#define POOL_MAX_ORDINARY_JOBS 128

struct pool;

/* Runs on a pool thread, and may touch nothing but what `data` owns. */
typedef void (*pool_work_fn)(void *data);
/* Runs on the loop afterwards, and frees `data`. With `abandoned` the pool is being freed: the work
 * may not have run, and whatever submitted it may be gone. */
typedef void (*pool_done_fn)(void *data, bool abandoned);

int pool_new(sd_event *loop, struct pool **pool);
/* Waits briefly for running jobs, then leaves those that are stuck, and their data, behind. */
void pool_free(struct pool *pool);
DEFINE_CLEANUP(struct pool, pool_free)

/* The loop on which jobs finish. */
sd_event *pool_loop(const struct pool *pool);

void pool_submit(struct pool *pool, pool_work_fn work, pool_done_fn done, void *data);
/* For the few jobs that windows depend on. They go first, and have threads even when all the others
 * are stuck, so they must not wait for a target. */
void pool_submit_urgent(struct pool *pool, pool_work_fn work, pool_done_fn done, void *data);
/* Frees `object` on a pool thread. For whatever holds a target's file: closing one waits for its
 * file system. Not once the pool is being freed. */
void pool_dispose(struct pool *pool, void (*destroy)(void *object), void *object);
