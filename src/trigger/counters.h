/* The kernel's counters for the host and for some processes, as an incident keeps them. */
#pragma once

#include "config/config.h"

#define COUNTERS_MAX_PROCESSES 100

/* Blocks, though never on a process's mmap_lock. Each file follows a line "==> PATH <==". */
char *counters_read(const pid_list *pids);
