/* Opens the kernel's software events, each for one CPU. */
#pragma once

#include <linux/perf_event.h>

#include "util/error.h"

#define PERF_CPU_OFFLINE (-ENODEV)

/* Fills in the type and the size. Returns a descriptor. */
int perf_event_open_on_cpu(struct perf_event_attr attributes, int cpu);
/* Returns `code`. */
int perf_event_explain(int code, int cpu, struct error *error);
