/* A [trigger NAME] section, and the condition in its `when`. */
#pragma once

#include <stdint.h>

#include "util/error.h"

#define CONFIG_MAX_TRIGGERS 64
#define CONFIG_MAX_CAPTURE (UINT64_C(60) * 60 * 1000000)

enum reading_kind {
    READING_NONE, /* the trigger fires by hand only */
    READING_CPU,
    READING_RSS,
    READING_THREADS,
    READING_RUNNING,
    READING_UNINTERRUPTIBLE,
    READING_WAITING,
    READING_DEADLOCKS,
    READING_PSI_CPU,
    READING_PSI_IO,
    READING_PSI_MEMORY,
    READING_COUNT,
};

enum comparison {
    COMPARE_ABOVE,
    COMPARE_BELOW,
    COMPARE_NEW_HIGH,
};

struct condition {
    enum reading_kind reading;
    enum comparison comparison;
    double limit;  /* in the reading's unit; for a new high, percent above the last */
    char *pattern; /* of `waiting`; known to compile as an extended regular expression */
    char *text;    /* as it was written */
};

struct trigger_config {
    char *name;
    char *target; /* known to be in the config */
    struct condition when;
    uint64_t hold; /* the key `for` */
    uint64_t capture;
    unsigned frequency;
    uint64_t cooldown;
};

/* As `when` spells it. */
const char *reading_name(enum reading_kind reading);
/* "percent", "bytes", "threads" or "deadlocks". */
const char *reading_unit(enum reading_kind reading);

extern const struct key_type key_type_condition; /* struct condition */
