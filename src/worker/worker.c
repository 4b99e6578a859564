#include "worker/worker.h"

#include <inttypes.h>
#include <sys/socket.h>

#include "util/alloc.h"
#include "util/clock.h"
#include "util/error.h"
#include "util/text.h"
#include "worker/spawner.h"

enum {
    MAX_REPORTS = 8,
};

struct worker {
    struct worker_setup setup;
    sd_event *loop;
    struct worker_process process;
    sd_event_source *socket_source;
    sd_event_source *exit_source;
    sd_event_source *timer;

    unsigned reports;
    unsigned links;
    bool awaits_answer;
    struct worker_result result;
    bool has_result;
};

static void end(struct worker *worker, const char *failure) {
    worker->setup.events->ended(worker->setup.data, worker->has_result ? &worker->result : NULL,
                                failure);
}

/* Returns false if the report breaks the protocol. Otherwise the worker may have been freed. */
static bool take_report(struct worker *worker, struct worker_report *report) {
    switch (report->kind) {
    case REPORT_LINK:
        if (worker->awaits_answer || ++worker->links > WORKER_MAX_LINKS)
            return false;
        worker->awaits_answer = true;
        worker->setup.events->wants(worker->setup.data, &report->link);
        return true;
    case REPORT_RESULT:
        worker->result = report->result;
        worker->has_result = true;
        return true;
    case REPORT_END:
        report->failure[sizeof(report->failure) - 1] = '\0';
        text_make_printable(report->failure);
        end(worker, report->failure[0] ? report->failure : NULL);
        return true;
    default:
        return false;
    }
}

static int on_report(sd_event_source *source, int fd, uint32_t events UNUSED, void *data) {
    struct worker *worker = data;
    struct worker_report report;
    ssize_t size = recv(fd, &report, sizeof(report), MSG_DONTWAIT);
    if (size < 0 && (errno == EAGAIN || errno == EINTR))
        return 0;
    if (size <= 0) {
        /* Every report has been read, so now the exit can be looked at. */
        sd_event_source_set_enabled(worker->exit_source, SD_EVENT_ONESHOT);
        return sd_event_source_set_enabled(source, SD_EVENT_OFF);
    }
    if (size != sizeof(report) || ++worker->reports > MAX_REPORTS || !take_report(worker, &report))
        end(worker, "the worker broke the protocol");
    return 0;
}

static int on_exit_unannounced(sd_event_source *source UNUSED, int fd UNUSED,
                               uint32_t events UNUSED, void *data) {
    struct worker *worker = data;
    struct error error;
    worker_process_explain_end(&worker->process, WORKER_MEMORY, &error);
    end(worker, error.text);
    return 0;
}

static int on_timeout(sd_event_source *source UNUSED, uint64_t now UNUSED, void *data) {
    struct worker *worker = data;
    struct error error;
    error_format(&error, "the worker did not finish within %" PRIu64 " s",
                 worker->setup.time_limit / USEC_PER_SEC);
    end(worker, error.text);
    return 0;
}

int worker_start(sd_event *loop, const struct worker_setup *setup, struct worker **result) {
    CLEANUP(worker_freep) struct worker *worker = NEW(struct worker);
    *worker = (struct worker){.setup = *setup, .loop = loop, .process = NO_WORKER_PROCESS};
    int fds[] = {setup->binary_fd, setup->output_fd};
    int r = worker_process_start(WORKER_ARGUMENT, &worker->process);
    if (r >= 0)
        r = packet_send(worker->process.socket, &setup->order, sizeof(setup->order), fds,
                        COUNT_OF(fds));
    if (r >= 0)
        r = sd_event_add_io(loop, &worker->exit_source, worker->process.pidfd, EPOLLIN,
                            on_exit_unannounced, worker);
    if (r >= 0)
        r = sd_event_source_set_enabled(worker->exit_source, SD_EVENT_OFF);
    if (r >= 0)
        r = sd_event_add_io(loop, &worker->socket_source, worker->process.socket, EPOLLIN,
                            on_report, worker);
    if (r >= 0)
        r = sd_event_add_time(loop, &worker->timer, CLOCK_MONOTONIC,
                              clock_now(CLOCK_MONOTONIC) + setup->time_limit, 0, on_timeout,
                              worker);
    if (r < 0) {
        worker_kill_and_wait(worker);
        return r;
    }
    *result = TAKE(worker);
    return 0;
}

void worker_answer(struct worker *worker, const struct debug_candidates *candidates) {
    struct worker_answer answer = {(uint32_t)candidates->by_build_id};
    worker->awaits_answer = false;
    if (packet_send(worker->process.socket, &answer, sizeof(answer), candidates->fds,
                    candidates->count) < 0)
        shutdown(worker->process.socket, SHUT_WR); /* it then exits, which is reported as usual */
}

static void stop_listening(struct worker *worker) {
    worker->exit_source = sd_event_source_disable_unref(worker->exit_source);
    worker->socket_source = sd_event_source_disable_unref(worker->socket_source);
    worker->timer = sd_event_source_disable_unref(worker->timer);
}

void worker_kill_and_wait(struct worker *worker) {
    if (!worker)
        return;
    stop_listening(worker);
    worker_process_end_now(&worker->process);
}

void worker_free(struct worker *worker) {
    if (!worker)
        return;
    stop_listening(worker);
    worker_process_end(&worker->process, worker->loop);
    free(worker);
}
