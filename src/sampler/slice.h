/* What one target did between two edges, named but not yet rounded. */
#pragma once

#include <jansson.h>

#include "profile/kind.h"
#include "profile/profile.h"
#include "util/table.h"

/* Past this, the weight of stacks that a profile does not have yet is lost. */
#define SLICE_MAX_PROFILE_BYTES ((size_t)64 << 20)

/* A binary that has frames in a slice. */
struct module {
    uint32_t binary;
    char *name;
    char *path;
    char *build_id;
    char *unique_name; /* name@build, which is how unnamed frames are spelled in a slice */
};

/* The heap is a level, so a later slice's replaces an earlier one's. What processes held as they
 * ended is kept apart from it, and adds up. */
enum {
    SLICE_HEAP_ENDED = PROFILE_KIND_COUNT,
    SLICE_PROFILES,
};

struct slice {
    struct profile *profiles[SLICE_PROFILES]; /* times are in nanoseconds */
    struct table modules;                     /* by binary */
    uint64_t offcpu_resolution;               /* the coarsest that was in force */
    uint64_t sampled_since;                   /* without a pause; monotonic */
    json_t *runtimes;                         /* what they say of their processes, by PID */
};

struct slice *slice_new(void);
void slice_free(struct slice *slice);
DEFINE_CLEANUP(struct slice, slice_free)

const struct module *slice_add_module(struct slice *slice, uint32_t binary, const char *name,
                                      const char *path, const char *build_id);
/* `other` is the later one. */
void slice_merge(struct slice *slice, const struct slice *other);

/* Drops the build from the unique_name of each module, and from its frames, unless another build
 * has the same name. Nothing may be added afterwards. */
void slice_shorten_module_names(struct slice *slice);
/* What that would now make of one frame's name. The caller frees it. */
char *slice_shorten_frame(const struct slice *slice, const char *frame);
