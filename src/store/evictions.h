/* What was deleted before its retention and is not in the log yet. A zeroed one is empty. */
#pragma once

#include "config/config.h"
#include "util/clock.h"
#include "util/vector.h"

/* Seldom enough that the log's rate limit never hides a line. */
#define EVICTIONS_LOG_INTERVAL (3 * USEC_PER_SEC)

struct eviction {
    char target[CONFIG_MAX_NAME + 1];
    bool of_incidents;
    bool for_keep_free; /* or else for max_disk */
    size_t count;
    uint64_t bytes;
    int64_t newest_second;
};

struct evictions {
    VECTOR(struct eviction) sums;
    uint64_t quiet_until; /* on the monotonic clock */
};

void evictions_add(struct evictions *evictions, const struct eviction *eviction);
/* Logs a line for each target's windows and one for its incidents, and forgets them. */
void evictions_log(struct evictions *evictions);
/* The same, unless it is too soon after the last time. */
void evictions_log_if_due(struct evictions *evictions, uint64_t now);
