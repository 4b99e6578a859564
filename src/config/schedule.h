/* When a target's windows start and end. Pure functions of the wall clock and the time zone. */
#pragma once

#include "config/config.h"

struct schedule_phase {
    bool sampling;
    uint64_t start; /* if sampling: where this window starts when nothing cuts it short */
    uint64_t end;   /* when to ask again; always after `now` */
};

/* `now` is in microseconds since the epoch. Obeys interval, duration and active. */
struct schedule_phase schedule_phase_at(const struct target_config *target, uint64_t now);
