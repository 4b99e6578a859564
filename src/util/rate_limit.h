/* Lets a burst of events through in each period, and counts the rest. A zeroed one is fresh. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct rate_limit {
    uint64_t period_end;
    uint64_t passed;
    uint64_t refused; /* until the owner resets it */
};

static inline bool rate_limit_allows(struct rate_limit *limit, uint64_t now, uint64_t period,
                                     uint64_t burst) {
    if (now >= limit->period_end) {
        limit->period_end = now + period;
        limit->passed = 0;
    }
    bool allowed = limit->passed < burst;
    limit->passed += allowed;
    limit->refused += !allowed;
    return allowed;
}
