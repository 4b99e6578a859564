/* Sums thread snapshots by stack, and writes them for people, for pt-pmp's scripts, or folded.
 *
 * A snapshot is JSON:
 *
 *   {"time": "2026-12-25T08:30:00.000Z",
 *    "threads": [{"pid": 812, "tid": 815, "process": "mariadbd", "name": "worker",
 *                 "state": "sleep", "waited_us": 1500, "stack": 0}],
 *    "stacks": [[{"name": "main", "line": "main.c:12"}, {"name": "read"}]]}
 *
 * Frames are outermost first. A wait that began unwatched has waited_at_least_us instead, and one
 * of unknown length has neither. A thread whose user stack could not be read has "unread": true. */
#pragma once

#include <jansson.h>

#include "util/base.h"

enum threads_format {
    THREADS_TEXT,
    THREADS_PMP,
    THREADS_FOLDED,
};

struct thread_groups;

struct thread_groups *thread_groups_new(enum threads_format format);
void thread_groups_free(struct thread_groups *groups);
DEFINE_CLEANUP(struct thread_groups, thread_groups_free)

/* Keeps a reference to `snapshot`. */
void thread_groups_add(struct thread_groups *groups, json_t *snapshot);
/* The most common stack comes first, except in folded text, which is sorted. */
void thread_groups_write(const struct thread_groups *groups, FILE *stream);
