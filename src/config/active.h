/* The minutes of the week, in local time, in which a target is sampled. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#include "util/error.h"

#define MINUTES_PER_DAY (24 * 60)
#define MINUTES_PER_WEEK (7 * MINUTES_PER_DAY)

struct active_hours {
    uint8_t minutes[MINUTES_PER_WEEK / 8]; /* a bit each, from Sunday 00:00 */
};

/* Reads "Mon-Fri 09:00-18:00, Sat 22:00-02:00". */
int active_hours_parse(const char *text, struct active_hours *hours, struct error *error);
/* Goes by what a clock on the wall shows at `time`. */
bool active_hours_include(const struct active_hours *hours, time_t time);
/* How much of the week is active, from 0 to 1. */
double active_hours_share(const struct active_hours *hours);
