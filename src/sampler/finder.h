/* Brings the binaries of targets to the library: a process at a time, off the event loop, and
 * within a bound on descriptors. */
#pragma once

#include "runtime/runtimes.h"
#include "sampler/library.h"

struct finder;

struct finder *finder_new(sd_event *loop, struct pool *pool, struct programs *programs,
                          struct library *library, struct runtimes *runtimes);
/* Free the pool first. */
void finder_free(struct finder *finder);

/* Looks at all that a process has mapped, ahead of its samples. */
void finder_visit(struct finder *finder, pid_t pid, uint64_t image);
/* Answers EVENT_BINARY_WANTED. */
void finder_fetch(struct finder *finder, const struct event *event);

/* Makes later visits open every file again. */
void finder_forget(struct finder *finder);
/* Whether nothing is left to do, apart from processes that are stuck. */
bool finder_is_idle(const struct finder *finder);
