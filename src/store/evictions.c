#include "store/evictions.h"

#include "config/value.h"
#include "util/log.h"
#include "util/text.h"
#include "util/time_format.h"

_Static_assert(2 * (60 * USEC_PER_SEC / EVICTIONS_LOG_INTERVAL + 1) <= LOG_BURST,
               "a target's two lines must pass the rate limit");

void evictions_add(struct evictions *evictions, const struct eviction *eviction) {
    VECTOR_FOREACH (sum, &evictions->sums) {
        if (sum->of_incidents != eviction->of_incidents ||
            !text_equal(sum->target, eviction->target))
            continue;
        sum->count += eviction->count;
        sum->bytes += eviction->bytes;
        sum->newest_second = eviction->newest_second;
        sum->for_keep_free = eviction->for_keep_free;
        return;
    }
    VECTOR_PUSH(&evictions->sums, *eviction);
}

void evictions_log(struct evictions *evictions) {
    VECTOR_FOREACH (sum, &evictions->sums)
        log_message(LOG_WARNING, sum->target,
                    "deleted %zu %s%s (%s, up to %s) before the end of retention, to %s",
                    sum->count, sum->of_incidents ? "incident" : "window",
                    sum->count == 1 ? "" : "s", value_format_size(sum->bytes).text,
                    time_format((uint64_t)sum->newest_second * USEC_PER_SEC, true, "%FT%TZ").text,
                    sum->for_keep_free ? "leave keep_free" : "stay within max_disk");
    VECTOR_CLEAR(&evictions->sums);
}

void evictions_log_if_due(struct evictions *evictions, uint64_t now) {
    if (evictions->sums.count > 0 && now >= evictions->quiet_until) {
        evictions_log(evictions);
        evictions->quiet_until = now + EVICTIONS_LOG_INTERVAL;
    }
}
