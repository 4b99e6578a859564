/* A one-shot timer on the monotonic clock, to embed in its owner. */
#pragma once

#include <stdbool.h>
#include <systemd/sd-event.h>

typedef void (*timer_fn)(void *data);

struct timer {
    sd_event_source *source;
    timer_fn expired;
    void *data;
};

/* The timer starts unset, and must not move afterwards. */
void timer_init(struct timer *timer, sd_event *loop, timer_fn expired, void *data);
void timer_clear(struct timer *timer);

void timer_set_at(struct timer *timer, uint64_t time);
void timer_set_in(struct timer *timer, uint64_t delay);
void timer_unset(struct timer *timer);
bool timer_is_set(const struct timer *timer);
