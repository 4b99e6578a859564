/* Gets frames in generated code named by the runtime of their process, a drain's worth at a time
 * and off the event loop. */
#pragma once

#include "bpf/shared.h"
#include "runtime/runtime.h"
#include "util/pool.h"

/* Each holds a descriptor or two. */
#define RUNTIMES_MAX_PROCESSES 256

struct runtimes;

struct runtimes *runtimes_new(sd_event *loop, struct pool *pool);
/* Free the pool first. */
void runtimes_free(struct runtimes *runtimes);

/* A process runs generated code: take hold of what will name it, in case it exits soon. */
void runtimes_notice(struct runtimes *runtimes, pid_t pid, uint64_t image);
/* The process is now `image`, so its earlier ones must not be named from its memory. */
void runtimes_on_exec(struct runtimes *runtimes, pid_t pid, uint64_t image);

/* One round: want each stack, resolve, find the frames once `done` is called, and release. `done`
 * may be called at once, and does not wait long for a process that is stuck. */
void runtimes_want(struct runtimes *runtimes, const struct stack_header *stack);
void runtimes_resolve(struct runtimes *runtimes, void (*done)(void *data), void *data);
const struct runtime_frame *runtimes_find(const struct runtimes *runtimes, uint64_t image,
                                          const __u64 words[2]);
void runtimes_release(struct runtimes *runtimes);
