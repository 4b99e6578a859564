/* One target's windows that are yet to be sent, and whose turn it is.
 *
 * New windows go oldest first. One with a profile that the server refuses for now is set aside,
 * since the cause may lie in that profile. Those take turns, when no new window waits. */
#pragma once

#include "push/sent_files.h"

struct pending_window {
    struct window_stem stem;
    unsigned refused_kinds; /* PROFILE_BITs, in its current turn */
};

/* A zeroed one is empty. */
struct outbox {
    VECTOR(struct pending_window) fresh; /* the next is last, in both */
    VECTOR(struct pending_window) set_aside;
};

/* Once `fresh` is empty: adds the windows of `folder` that are neither sent nor set aside. */
void outbox_refill(struct outbox *outbox, const struct directory *folder,
                   const struct sent_files *sent);
/* Returns NULL if there is none. */
struct pending_window *outbox_next(const struct outbox *outbox);
/* Ends the turn of the next window. It is set aside if it has refused kinds, and else dropped. */
void outbox_end_turn(struct outbox *outbox);
void outbox_clear(struct outbox *outbox);
