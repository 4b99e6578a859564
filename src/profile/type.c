#include "profile/type.h"

#include <stddef.h>
#include <strings.h>

const struct profile_type profile_types[TYPE_COUNT] = {
    [TYPE_CPU] = {"cpu", "on-CPU time", UNIT_SAMPLES},
    [TYPE_OFFCPU] = {"offcpu", "off-CPU time", UNIT_MICROSECONDS},
    [TYPE_WALL] = {"wall", "wall-clock time", UNIT_MICROSECONDS},
    [TYPE_MEMORY] = {"memory", "gross resident growth", UNIT_BYTES},
    [TYPE_HEAP] = {"heap", "live heap", UNIT_BYTES, .is_level = true},
    [TYPE_ALLOC] = {"alloc", "allocations", UNIT_BYTES},
    [TYPE_LARGE] = {"large", "large allocations", UNIT_BYTES},
};

const struct profile_type *profile_type_find(const char *name) {
    for (int id = 0; id < TYPE_COUNT; id++)
        if (strcasecmp(name, profile_types[id].name) == 0)
            return PROFILE_TYPE(id);
    return NULL;
}

bool profile_type_includes(const struct profile_type *type, const struct profile_type *part) {
    if (type == part)
        return true;
    return type == PROFILE_TYPE(TYPE_WALL) &&
           (part == PROFILE_TYPE(TYPE_CPU) || part == PROFILE_TYPE(TYPE_OFFCPU));
}
