/* The service: a profiler whose windows go to the store, with signals and reloading. */
#pragma once

#include "config/config.h"

/* Takes `config`, which was read from `config_path`. Returns the exit code. */
int daemon_run(const char *config_path, struct config *config);
