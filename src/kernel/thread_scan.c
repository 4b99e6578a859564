#include "kernel/thread_scan.h"

#include <pthread.h>
#include <string.h>

#include "util/log.h"

struct output {
    void *bytes;
    size_t size;
};

struct thread_scan {
    struct thread_scan_order order;
    bool cancelled;
    bool abandoned;
    pid_list pids;
    VECTOR(struct output) outputs;
};

static int iterate(const struct thread_scan_order *order, pid_t pid, struct output *output) {
    /* Iterators take no arguments, and there is one walk for them all. */
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    order->programs->control->iterating_for = order->snapshot;
    int r = programs_iterate(order->iterator_fd, pid, &output->bytes, &output->size);
    pthread_mutex_unlock(&lock);
    return r;
}

static void run_scan(void *data) {
    struct thread_scan *scan = data;
    VECTOR_FOREACH (pid, &scan->pids) {
        struct output output;
        int r = iterate(&scan->order, *pid, &output);
        if (r >= 0)
            VECTOR_PUSH(&scan->outputs, output);
        else
            log_warning("cannot look at the threads that are asleep: %s", strerror(-r));
    }
}

static void deliver(const struct thread_scan_order *order, const struct output *output) {
    for (size_t at = 0; at < output->size;) {
        const struct thread_report *report = (const void *)((const char *)output->bytes + at);
        order->report(order->data, report);
        at += sizeof(*report) + stack_bytes(report_stack(report));
    }
}

static void on_scanned(void *data, bool abandoned) {
    struct thread_scan *scan = data;
    struct thread_scan_order order = scan->order;
    bool is_wanted = !abandoned && !scan->cancelled;
    order.programs->scans--;
    VECTOR_FOREACH (output, &scan->outputs) {
        if (is_wanted)
            deliver(&order, output);
        free(output->bytes);
    }
    VECTOR_CLEAR(&scan->outputs);
    VECTOR_CLEAR(&scan->pids);
    /* Its owner outlives the pool, and will cancel it. */
    scan->abandoned = abandoned && !scan->cancelled;
    if (!scan->abandoned)
        free(scan);
    if (is_wanted)
        order.done(order.data);
}

struct thread_scan *thread_scan_start(const struct thread_scan_order *order) {
    struct thread_scan *scan = NEW(struct thread_scan);
    scan->order = *order;
    if (order->iterator_fd >= 0 && order->pids)
        VECTOR_FOREACH (pid, order->pids)
            VECTOR_PUSH(&scan->pids, *pid);
    else if (order->iterator_fd >= 0)
        VECTOR_PUSH(&scan->pids, 0);
    order->programs->scans++;
    pool_submit_urgent(order->pool, run_scan, on_scanned, scan);
    return scan;
}

void thread_scan_cancel(struct thread_scan *scan) {
    if (scan && scan->abandoned)
        free(scan);
    else if (scan)
        scan->cancelled = true;
}

int thread_scan_calls(struct programs *programs, int iterator_fd, pid_t pid,
                      void (*report)(void *data, const struct thread_report *report), void *data) {
    struct thread_scan_order order = {.programs = programs,
                                      .iterator_fd = iterator_fd,
                                      .snapshot = SERIAL_CALLS_ONLY,
                                      .report = report,
                                      .data = data};
    struct output output;
    int r = iterate(&order, pid, &output);
    if (r < 0)
        return r;
    deliver(&order, &output);
    free(output.bytes);
    return 0;
}
