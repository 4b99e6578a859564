/* Tells when the wall clock jumps: when it is set, and when the host wakes from suspend. */
#pragma once

#include <systemd/sd-event.h>

struct clock_watch;

int clock_watch_new(sd_event *loop, void (*changed)(void *data), void *data,
                    struct clock_watch **watch);
void clock_watch_free(struct clock_watch *watch);
