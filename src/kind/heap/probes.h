/* Keeps the heap's uprobes attached. Those of the library are set on its file, so they are there
 * from a program's first allocation, and in each of its children. Nothing here blocks. */
#pragma once

#include "config/config.h"
#include "kind/heap/heap_programs.h"
#include "naming/binary_registry.h"

struct heap_probes;

struct heap_probes *heap_probes_new(struct pool *pool, const struct heap_programs *programs,
                                    int identify_fd, struct binary_registry *registry);
/* Free the pool first. */
void heap_probes_free(struct heap_probes *probes);

/* Takes the least heap_sample of the targets that are sampling, or 0 to detach everything. */
void heap_probes_want(struct heap_probes *probes, uint64_t heap_sample);

/* Looks for a copy of the library in a process of the target `id`. Without one, it probes the
 * allocator if the config allows, or else says once how to get the library. A process that
 * `is_starting` gets time to load its libraries first. */
void heap_probes_examine(struct heap_probes *probes, pid_t pid, uint32_t id,
                         const struct target_config *config, bool is_starting);

/* Whether all is attached, apart from processes that are starting. */
bool heap_probes_are_settled(const struct heap_probes *probes);
bool heap_probes_have_failed(const struct heap_probes *probes);
