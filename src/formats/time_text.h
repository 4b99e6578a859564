/* Times as people type and read them. All are microseconds since 1970. */
#pragma once

#include "profile/selection.h"
#include "util/error.h"
#include "util/time_format.h"

/* What a time is relative to. */
struct time_context {
    uint64_t now;
    bool utc; /* rather than the local zone */
};

/* "14:05", "2026-12-25 14:05:30", RFC 3339, a window's stem, "yesterday 14:05", "now", "-1h",
 * "1h ago" or "@1798187400". */
int time_parse(const char *text, struct time_context context, uint64_t *time, struct error *error);

/* The values of the options of these names. Any may be NULL. */
struct time_range_words {
    const char *last;
    const char *since;
    const char *until;
    const char *at;
};

/* `prefix` is what comes before an option's name in an error, such as "--base-". */
int time_range_parse(struct time_range_words words, struct time_context context, const char *prefix,
                     struct time_range *range, struct error *error);

bool time_range_is_set(struct time_range range);
bool time_range_overlaps(struct time_range range, struct time_range other);
/* Grows `range`, which may be zero, to cover `other`, which may be too. */
void time_range_extend(struct time_range *range, struct time_range other);

/* The part of `range` that lies within `bounds`, whose ends may be open. */
struct time_range time_range_clip(struct time_range range, struct time_range bounds);
/* Drops the fraction of a second from both ends, so that ranges that met still meet. One that lies
 * inside a second becomes that second. */
struct time_range time_range_in_seconds(struct time_range range);

/* "2026-12-25 14:00:00 to 14:05:00 CET"; with an open end, "since ..." or "before ...". */
struct time_text time_range_format(struct time_range range, bool utc);
