/* The daemon's handle on one worker process. Nothing that a worker says is trusted. */
#pragma once

#include <systemd/sd-event.h>

#include "util/base.h"
#include "worker/protocol.h"

struct worker;

struct worker_events {
    /* To be followed by worker_answer. Comes at most WORKER_MAX_LINKS times, one at a time. */
    void (*wants)(void *data, const struct debug_link *link);
    /* The last event. `result` is the last one reported, if any; `failure` may be NULL. */
    void (*ended)(void *data, const struct worker_result *result, const char *failure);
};

struct worker_setup {
    struct worker_order order;
    int binary_fd;
    int output_fd;
    uint64_t time_limit;
    const struct worker_events *events;
    void *data;
};

/* The descriptors stay the caller's. */
int worker_start(sd_event *loop, const struct worker_setup *setup, struct worker **worker);
/* Kills the process. The loop reaps it later. May be called from `ended`. */
void worker_free(struct worker *worker);
DEFINE_CLEANUP(struct worker, worker_free)
/* Kills the process and waits briefly to reap it, for when the loop will not run again. */
void worker_kill_and_wait(struct worker *worker);

void worker_answer(struct worker *worker, const struct debug_candidates *candidates);
