/* What the daemon does differently for each kind of profile. A row of bpf/abi/kinds.h names the
 * file here that has the kind's descriptor. */
#pragma once

#include "config/config.h"
#include "kernel/feature_table.h"
#include "naming/stack_namer.h"

/* A stack that has just been named, and added to the open window part. */
struct named_sum {
    const char *target;
    const struct stack_namer *namer;
    const struct stack_header *stack;
    unsigned variant;
    uint64_t weight;
};

/* All that describes a finished window. */
struct window_facts {
    const struct target_config *config;
    const struct window_part *part;
    unsigned frequency;
    uint64_t wall_offset; /* from the monotonic clock */
};

/* Only `feature` must be set. */
struct kind {
    enum feature_id feature; /* its kernel programs */
    const char *last_frames[CHARGE_VARIANTS];

    /* Gives the kernel a new target's settings. */
    void (*publish)(struct target_slot *slot, const struct target_config *config);
    void (*on_sum)(const struct named_sum *sum);
    /* Completes a part at its edge, with what the slot has counted. */
    void (*finish_part)(struct window_part *part, struct target_slot *slot);
    /* How many of the kernel's units make one of the file's; 1 if NULL. */
    uint64_t (*file_unit)(unsigned frequency);
    /* Adds to a window's metadata. */
    void (*describe)(json_t *details, const struct window_facts *facts);
};

#define DECLARE_KIND(id, name, ...) extern const struct kind name##_kind;
PROFILE_KINDS(DECLARE_KIND)

static inline const struct kind *kind_of(enum profile_kind id) {
#define KIND_ADDRESS(id, name, ...) &name##_kind,
    static const struct kind *const kinds[] = {PROFILE_KINDS(KIND_ADDRESS)};
    return kinds[id];
}
