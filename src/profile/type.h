/* What a reader can ask for with --type: each kind that windows hold, and sums of kinds. */
#pragma once

#include <stdbool.h>

#include "profile/unit.h"

enum profile_type_id {
    TYPE_CPU,
    TYPE_OFFCPU,
    TYPE_WALL,
    TYPE_MEMORY,
    TYPE_HEAP,
    TYPE_ALLOC,
    TYPE_LARGE,
    TYPE_COUNT,
};

struct profile_type {
    const char *name; /* as in file names and metadata */
    const char *title;
    enum unit_kind unit;
    bool is_level; /* a range gives its last window, not a sum */
};

extern const struct profile_type profile_types[TYPE_COUNT];

#define PROFILE_TYPE(id) (&profile_types[id])

/* Ignores case. Returns NULL for an unknown name. */
const struct profile_type *profile_type_find(const char *name);
/* Whether weight of type `part` counts towards `type`, as cpu does towards cpu and wall. */
bool profile_type_includes(const struct profile_type *type, const struct profile_type *part);
