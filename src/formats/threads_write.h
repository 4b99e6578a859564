/* Sums thread snapshots by stack, and writes them for people, for pt-pmp's scripts, or folded. */
#pragma once

#include <stdio.h>

#include "profile/snapshot.h"

enum threads_format {
    THREADS_TEXT,
    THREADS_PMP,
    THREADS_FOLDED,
    THREADS_JSON, /* not summed: each snapshot is one line */
};

struct thread_groups;

struct thread_groups *thread_groups_new(enum threads_format format);
void thread_groups_free(struct thread_groups *groups);
DEFINE_CLEANUP(struct thread_groups, thread_groups_free)

/* Keeps a reference to `snapshot`. */
void thread_groups_add(struct thread_groups *groups, struct snapshot *snapshot);
/* The most common stack comes first, except in folded text, which is sorted. */
void thread_groups_write(const struct thread_groups *groups, FILE *stream);
