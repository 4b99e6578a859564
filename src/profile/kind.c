#include "profile/kind.h"

static const struct {
    const char *name;
    const char *unit;
} kinds[PROFILE_KIND_COUNT] = {
    [PROFILE_CPU] = {"cpu", "samples"},     [PROFILE_OFFCPU] = {"offcpu", "microseconds"},
    [PROFILE_MEMORY] = {"memory", "bytes"}, [PROFILE_HEAP] = {"heap", "bytes"},
    [PROFILE_ALLOC] = {"alloc", "bytes"},   [PROFILE_LARGE] = {"large", "bytes"},
};

const char *profile_kind_name(enum profile_kind kind) {
    return kinds[kind].name;
}

const char *profile_kind_unit(enum profile_kind kind) {
    return kinds[kind].unit;
}
