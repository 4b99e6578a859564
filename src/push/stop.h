/* SIGINT and SIGTERM, as a request to stop that is looked at between steps. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Call before any thread starts. */
void stop_catch_signals(void);
/* Waits up to `timeout` microseconds for the request. Once true, it stays true. */
bool stop_requested(uint64_t timeout);
