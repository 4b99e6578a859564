/* What `jstat -gc` reports, from the counters that a JVM also shows in its hsperfdata file. */
#pragma once

#include <jansson.h>

#include "runtime/hotspot/jvm.h"

#define PERF_DATA_MAX_BYTES (2 << 20)

/* Adds "spaces" and "collections" to `details`, unless the JVM keeps no counters. They are read
 * from its memory, which works in a container and with -XX:+PerfDisableSharedMem too. */
void perf_data_describe(const struct jvm *jvm, json_t *details);
