/* The part of the config that the store obeys, in a form that can be handed to another thread. */
#pragma once

#include <limits.h>

#include "config/config.h"

struct target_policy {
    char name[CONFIG_MAX_NAME + 1];
    bool compress;
    uint64_t interval;
    uint64_t retention;
    double active_share; /* of the week */
};

struct policy {
    char path[PATH_MAX + 1];
    gid_t group;
    uint64_t max_disk;
    uint64_t keep_free;
    uint64_t default_retention;
    size_t target_count;
    struct target_policy targets[CONFIG_MAX_TARGETS];
};

void policy_init(struct policy *policy, const struct config *config);
/* NULL if the config has no such target. */
const struct target_policy *policy_find(const struct policy *policy, const char *name);
