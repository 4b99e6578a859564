/* What the weights of a profile count, and how to show one to a person. */
#pragma once

enum unit_kind {
    UNIT_SAMPLES,
    UNIT_MICROSECONDS,
    UNIT_NANOSECONDS,
    UNIT_BYTES,
    UNIT_THREADS,
    UNIT_EVENTS, /* cycles, cache misses, objects */
    UNIT_KIND_COUNT,
};

struct unit {
    enum unit_kind kind;
    double usec_per_weight; /* 0 if weights are not time, or the sampling rate is unknown */
};

struct unit_text {
    char text[40];
};

/* In the plural: "samples". */
const char *unit_name(enum unit_kind kind);
/* Returns the kind, or -EINVAL. */
int unit_from_name(const char *name);
/* A unit with the length of time, if any, that its kind implies. */
struct unit unit_of(enum unit_kind kind);

/* A weight, which may be negative, in real terms: "1.25 s", "3.50 MiB", or the count "1,234". */
struct unit_text unit_format(struct unit unit, double weight);

/* How many of `to` one of `from` is; 1 if `to` is no length of time. */
static inline double unit_ratio(struct unit from, struct unit to) {
    return to.usec_per_weight > 0 ? from.usec_per_weight / to.usec_per_weight : 1;
}
