/* A contrast's blocked threads, by pool, manner and site; and which of them are merely idle. */
#pragma once

#include "explain/contrast.h"

struct wait_group {
    const struct contrast_line *typical; /* its heaviest line */
    struct levels threads;
};

typedef VECTOR(struct wait_group) wait_group_list;

/* Of the threads named as `thread` is, or all if that is NULL. */
void wait_groups_collect(const struct contrast *contrast, const struct activity *thread,
                         wait_group_list *groups);
/* Whether the threads that gathered in `group` were kept from their work, not waiting for some. */
bool wait_group_is_held_up(const struct contrast *contrast, const wait_group_list *groups,
                           const struct wait_group *group, bool has_ended);
