#include "util/timer.h"

#include "util/clock.h"
#include "util/log.h"

static int on_time(sd_event_source *source UNUSED, uint64_t now UNUSED, void *data) {
    struct timer *timer = data;
    timer->expired(timer->data);
    return 0;
}

void timer_init(struct timer *timer, sd_event *loop, timer_fn expired, void *data) {
    *timer = (struct timer){.expired = expired, .data = data};
    /* A loop's monotonic timers share one descriptor, so this needs only memory. */
    if (sd_event_add_time(loop, &timer->source, CLOCK_MONOTONIC, UINT64_MAX, 1, on_time, timer) <
        0) {
        log_error("out of memory");
        _exit(EXIT_FAILURE);
    }
    timer_unset(timer);
}

void timer_clear(struct timer *timer) {
    timer->source = sd_event_source_disable_unref(timer->source);
}

void timer_set_at(struct timer *timer, uint64_t time) {
    sd_event_source_set_time(timer->source, time);
    sd_event_source_set_enabled(timer->source, SD_EVENT_ONESHOT);
}

void timer_set_in(struct timer *timer, uint64_t delay) {
    timer_set_at(timer, clock_now(CLOCK_MONOTONIC) + delay);
}

void timer_unset(struct timer *timer) {
    sd_event_source_set_enabled(timer->source, SD_EVENT_OFF);
}

bool timer_is_set(const struct timer *timer) {
    return sd_event_source_get_enabled(timer->source, NULL) > 0;
}
