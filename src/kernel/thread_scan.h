/* Runs the iterator of bpf/hooks/iterator.h off the loop. It never waits for a target. */
#pragma once

#include "config/config.h"
#include "kernel/programs.h"
#include "util/pool.h"

struct thread_scan;

struct thread_scan_order {
    struct pool *pool;
    struct programs *programs;
    int iterator_fd; /* -1 if there is none, and so no report */
    /* A snapshot's serial number and its processes; or 0 and NULL, for the edges being cut. */
    uint32_t snapshot;
    const pid_list *pids;

    /* The report's stack follows it. Both are called from the loop, and not from inside a call. */
    void (*report)(void *data, const struct thread_report *report);
    void (*done)(void *data);
    void *data;
};

/* The result frees itself just before `done`. Until then it may be cancelled. */
struct thread_scan *thread_scan_start(const struct thread_scan_order *order);
/* Accepts NULL. */
void thread_scan_cancel(struct thread_scan *scan);

/* For a job on the pool, which must be counted in `programs->scans`. Reports the system call of
 * each thread of a process, or of the host for 0, before it returns. */
int thread_scan_calls(struct programs *programs, int iterator_fd, pid_t pid,
                      void (*report)(void *data, const struct thread_report *report), void *data);
