/* A snapshot as the control socket, incidents and the web interface have it:
 *
 *   {"time": "2026-12-25T08:30:00.000Z",
 *    "threads": [{"pid": 812, "tid": 815, "process": "mariadbd", "name": "worker",
 *                 "state": "sleep", "waited_us": 1500, "stack": 0,
 *                 "lock": {"kind": "mutex", "address": "0x55d0c8a4e040", "owner": 816}}],
 *    "stacks": [[{"name": "main", "line": "main.c:12"}, {"name": "read"}]],
 *    "outsiders": [], "deadlocks": [[815, 816]], "bottleneck": {"owner": 816, "waiters": 7}}
 *
 * Frames are outermost first. A wait that began unwatched has waited_at_least_us instead, and one
 * of unknown length has neither. A thread whose user stack could not be read has "unread": true.
 *
 * A file's lock has "path" in place of "address". An owner or a path that is unknown is null. A
 * lock may also have "timed", "owner_exited" or "owner_is_process", each true. Outsiders are
 * threads of other processes that hold locks: they are like the rest, but have no stack. The
 * bottleneck is the owner that the most threads wait behind, described as in a lock, or null. */
#pragma once

#include <jansson.h>

#include "profile/snapshot.h"
#include "util/error.h"

json_t *snapshot_to_json(const struct snapshot *snapshot);
/* Gives each thread of that object "frames" too: the names in its stack. */
void snapshot_json_add_frames(json_t *json);
/* Ignores members that it does not know. Fails with -EBADMSG. */
int snapshot_from_json(json_t *json, struct snapshot **snapshot, struct error *error);
