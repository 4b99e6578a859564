/* A JIT's /tmp/perf-PID.map: lines of "START SIZE name", appended as code is generated. */
#pragma once

#include "runtime/runtime.h"

/* When a map has no room, its oldest half is forgotten. */
#define PERF_MAP_MAX_ENTRIES (1 << 19)
#define PERF_MAP_MAX_LINE 4096
/* Of a file that has grown by more since it was last read, only the end is read. */
#define PERF_MAP_MAX_READ ((uint64_t)256 << 20)

struct perf_map;

/* These are the descriptor's start, free and name. The newest entry wins. */
struct perf_map *perf_map_new(const struct runtime_process *process);
void perf_map_free(struct perf_map *map);
void perf_map_name(struct perf_map *map, struct runtime_frame *frames, size_t count,
                   struct runtime_names *names);
