/* The kinds of profile that a window can hold. */
#pragma once

enum profile_kind {
    PROFILE_CPU,
    PROFILE_OFFCPU,
    PROFILE_MEMORY,
    PROFILE_HEAP,
    PROFILE_ALLOC, /* from here on, `profiles` cannot name them: other settings bring them */
    PROFILE_LARGE,
    PROFILE_KIND_COUNT,
};

#define PROFILE_BIT(kind) (1U << (kind))

/* As in file names and metadata: "cpu", and "samples". */
const char *profile_kind_name(enum profile_kind kind);
const char *profile_kind_unit(enum profile_kind kind);
