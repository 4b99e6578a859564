/* The owner that the most threads of a snapshot wait behind, directly or through other waiters. */
#pragma once

#include "profile/snapshot.h"

struct bottleneck {
    const struct snapshot_lock *lock; /* one that it holds; NULL if no owner is known */
    size_t waiters;
};

/* In a cycle each member is behind every other. The one that most wait for directly is chosen. */
struct bottleneck bottleneck_find(const struct snapshot *snapshot);
