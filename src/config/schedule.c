#include "config/schedule.h"

#include "config/active.h"
#include "util/clock.h"

#define MINUTE (60 * USEC_PER_SEC)
/* While inactive, how long a change of the host's time zone may go unnoticed. */
#define LOOK_AHEAD (60 * MINUTE)

static bool is_active(const struct target_config *target, uint64_t time) {
    return active_hours_include(target->active, (time_t)(time / USEC_PER_SEC));
}

/* Both searches ask about each minute in turn. Going the other way, from a local time to an
 * instant, has no answer or two around a daylight-saving change. */
static uint64_t next_change(const struct target_config *target, uint64_t now, uint64_t limit) {
    bool active = is_active(target, now);
    for (uint64_t time = now - now % MINUTE + MINUTE; time < limit; time += MINUTE)
        if (is_active(target, time) != active)
            return time;
    return limit;
}

static uint64_t active_since(const struct target_config *target, uint64_t now, uint64_t limit) {
    for (uint64_t time = now - now % MINUTE; time > limit; time -= MINUTE)
        if (!is_active(target, time - MINUTE))
            return time;
    return limit;
}

struct schedule_phase schedule_phase_at(const struct target_config *target, uint64_t now) {
    uint64_t start = now - now % target->interval;
    uint64_t end = start + target->duration;
    if (now >= end)
        return (struct schedule_phase){.end = start + target->interval};
    if (!target->active)
        return (struct schedule_phase){true, start, end};

    tzset();
    if (!is_active(target, now))
        return (struct schedule_phase){.end = next_change(target, now, now + LOOK_AHEAD)};
    return (struct schedule_phase){true, active_since(target, now, start),
                                   next_change(target, now, end)};
}
