/* Puts a snapshot's locks, owners and deadlocks into words. */
#pragma once

#include <stdio.h>

#include "profile/snapshot.h"

/* Paragraphs on the deadlocks, and on the owner that the most threads wait behind. Of several
 * snapshots, the last that has deadlocks gives those, and the one with the longest queue that. */
void locks_write_summary(struct snapshot *const *snapshots, size_t count, FILE *stream);

/* What the threads of a group wait for: a line for each lock and owner. A zeroed one is empty. */
struct lock_lines {
    struct table by_hash;
    VECTOR(struct lock_line *) lines;
};

/* `index` is that of the thread's snapshot. */
void lock_lines_add(struct lock_lines *lines, const struct table *index,
                    const struct snapshot_thread *thread);
void lock_lines_write(const struct lock_lines *lines, FILE *stream);
void lock_lines_clear(struct lock_lines *lines);
