/* A snapshot as the control socket, incidents and the web interface have it:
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

#include "profile/snapshot.h"
#include "util/error.h"

json_t *snapshot_to_json(const struct snapshot *snapshot);
/* Ignores members that it does not know. Fails with -EBADMSG. */
int snapshot_from_json(json_t *json, struct snapshot **snapshot, struct error *error);
