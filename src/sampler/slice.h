/* What one target did between two edges, named but not yet rounded. */
#pragma once

#include "profile/kind.h"
#include "profile/profile.h"
#include "util/table.h"

/* A binary that has frames in a slice. */
struct module {
    uint32_t binary;
    char *name;
    char *path;
    char *build_id;
    char *unique_name; /* name@build, which is how unnamed frames are spelled in a slice */
};

struct slice {
    struct profile *profiles[PROFILE_KIND_COUNT]; /* times are in nanoseconds */
    struct table modules;                         /* by binary */
    uint64_t offcpu_resolution;                   /* the coarsest that was in force */
};

struct slice *slice_new(void);
void slice_free(struct slice *slice);
DEFINE_CLEANUP(struct slice, slice_free)

const struct module *slice_add_module(struct slice *slice, uint32_t binary, const char *name,
                                      const char *path, const char *build_id);
void slice_merge(struct slice *slice, const struct slice *other);

/* Drops the build from the unique_name of each module, and from its frames, unless another build
 * has the same name. Nothing may be added afterwards. */
void slice_shorten_module_names(struct slice *slice);
