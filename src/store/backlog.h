/* Windows that wait in memory to be written, oldest first. A zeroed one is empty. */
#pragma once

#include "store/window.h"
#include "util/vector.h"

#define BACKLOG_MAX_BYTES ((size_t)16 << 20)
#define BACKLOG_MAX_WINDOWS 1024

struct backlog_entry {
    struct window *window;
    size_t memory;
    bool compress;
};

struct backlog {
    VECTOR(struct backlog_entry) entries;
};

/* Takes `window`. */
void backlog_add(struct backlog *backlog, struct window *window, bool compress);
/* Moves all of `later` to the end of `backlog`. */
void backlog_append(struct backlog *backlog, struct backlog *later);
/* If the backlog is over a limit, takes out its oldest window, though never the only one. Incidents
 * go last. */
struct window *backlog_take_excess(struct backlog *backlog);
void backlog_clear(struct backlog *backlog);
