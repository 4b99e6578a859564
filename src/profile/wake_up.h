/* The two halves of a line of `wakers`:
 *
 *     process;thread;outermost;...;innermost;STATE;--;innermost;...;outermost;thread;process
 *
 * A line is known by its shape, so folded text that does not state its type is read alike. */
#pragma once

#include "profile/profile.h"

/* Levels in the stack. The waker's code lies between `separator` and `code_end`. */
struct wake_up {
    size_t separator; /* the stack's depth if it has no waker */
    size_t code_end;  /* what follows is the waker's thread, if `has_thread`, then its process */
    bool has_thread;
    bool is_task; /* else the last frame is [interrupt], or says why there is no waker */
};

/* The number of the frame between the halves, or PROFILE_NO_FRAME. */
uint32_t wake_up_separator(const struct profile *profile);
/* `has_threads` is whether the profile's stacks name their threads. */
struct wake_up wake_up_find(const struct profile *profile, uint32_t separator,
                            struct profile_stack stack, bool has_threads);

static inline bool wake_up_exists(struct wake_up wake_up, struct profile_stack stack) {
    return wake_up.separator < stack.depth;
}
