/* Cuts a profile into parts that Pyroscope takes whole under its default limits. The same profile
 * always gives the same parts, so a restart can go on from a part's number. */
#pragma once

#include "profile/selection.h"

/* Set `whole`, and zero the rest. */
struct splitter {
    const struct selection *whole;
    size_t next_stack;
    unsigned part_count;   /* so far */
    struct selection part; /* the last of those. It borrows all but its profile from `whole`. */
    size_t part_bytes;     /* no less than it has as profile.proto, before compression */
};

/* Makes the next part, or returns false if there is none. */
bool splitter_next(struct splitter *splitter);
bool splitter_is_done(const struct splitter *splitter);
void splitter_clear(struct splitter *splitter);
