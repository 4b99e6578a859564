/* Readies this process to run a profiler. */
#pragma once

#include "util/error.h"
#include "util/pool.h"

/* `on_signal` gets SIGHUP, SIGINT and SIGTERM. Even on failure, free the pool and then the loop. */
int loop_new(sd_event_signal_handler_t on_signal, void *data, sd_event **loop, struct pool **pool,
             struct error *error);
