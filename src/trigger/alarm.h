/* Decides from a series of readings whether a condition has held for long enough. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "config/trigger.h"
#include "util/clock.h"

#define ALARM_PERIOD USEC_PER_SEC
#define ALARM_HISTORY 120

struct alarm_reading {
    uint64_t time; /* on the wall clock */
    double value;
};

/* A zeroed one has seen nothing. */
struct alarm {
    bool holds;
    uint64_t holds_since; /* on the monotonic clock */
    double peak;          /* that a new high must pass; 0 until there is one */
    uint64_t count;
    struct alarm_reading history[ALARM_HISTORY]; /* a ring */
};

/* Returns whether the trigger is due. `now` is on the monotonic clock. */
bool alarm_feed(struct alarm *alarm, const struct trigger_config *config, uint64_t now,
                struct alarm_reading reading);
/* The condition must hold anew, and a new high must pass the last reading. */
void alarm_on_fired(struct alarm *alarm);

/* NULL if there is none. */
const struct alarm_reading *alarm_last(const struct alarm *alarm);
/* The latest readings, oldest first. */
json_t *alarm_describe_history(const struct alarm *alarm);
