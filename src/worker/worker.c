#include "worker/worker.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "util/alloc.h"
#include "util/clock.h"
#include "util/error.h"
#include "util/pidfd.h"
#include "util/text.h"
#include "worker/sandbox.h"

enum {
    MAX_REPORTS = 8,
    FAREWELL_MSEC = 200,
};

struct worker {
    struct worker_setup setup;
    int socket;
    int pidfd;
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

/* Someone else may have reaped it; the result is then zeroed. */
static siginfo_t reap(int pidfd) {
    siginfo_t info = {0};
    waitid(WAIT_FOR_PIDFD, (id_t)pidfd, &info, WEXITED | WNOHANG);
    return info;
}

static int on_exit_unannounced(sd_event_source *source UNUSED, int fd, uint32_t events UNUSED,
                               void *data) {
    siginfo_t info = reap(fd);
    struct error error = {"the worker ended early"};
    if (info.si_code == CLD_EXITED && info.si_status == EXIT_FAILURE) /* as when malloc fails */
        error_format(&error,
                     "the worker gave up, probably at its limit of %" PRIu64 " GiB of memory",
                     SANDBOX_MAX_MEMORY >> 30);
    else if (info.si_code == CLD_EXITED)
        error_format(&error, "the worker ended early, with status %d", info.si_status);
    else if (info.si_status == SIGKILL)
        error_format(&error, "the worker was killed, perhaps for want of memory");
    else if (info.si_status != 0)
        error_format(&error, "the worker crashed (%s)", strsignal(info.si_status));
    end(data, error.text);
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

static void set_descriptors(posix_spawn_file_actions_t *actions, int socket) {
    posix_spawn_file_actions_adddup2(actions, socket, WORKER_SOCKET);
    posix_spawn_file_actions_addclosefrom_np(actions, WORKER_SOCKET + 1);
    posix_spawn_file_actions_addopen(actions, STDIN_FILENO, "/dev/null", O_RDWR, 0);
    posix_spawn_file_actions_adddup2(actions, STDIN_FILENO, STDOUT_FILENO);
#ifndef __SANITIZE_ADDRESS__ /* whose reports should be seen */
    posix_spawn_file_actions_adddup2(actions, STDIN_FILENO, STDERR_FILENO);
#endif
}

static int spawn(int socket, pid_t *pid) {
    static const char *const inherited[] = {
        "LD_LIBRARY_PATH=", "STACKD_FAILPOINTS=", "ASAN_OPTIONS=", "UBSAN_OPTIONS="};
    char *environment[COUNT_OF(inherited) + 1] = {0};
    size_t count = 0;
    for (char **entry = environ; *entry; entry++)
        for (size_t i = 0; i < COUNT_OF(inherited) && count < COUNT_OF(inherited); i++)
            if (text_after(*entry, inherited[i]))
                environment[count++] = *entry;

    CLEANUP(posix_spawn_file_actions_destroy) posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    set_descriptors(&actions, socket);

    /* In a session of its own it has no terminal, and Ctrl-C does not look like a crash. */
    CLEANUP(posix_spawnattr_destroy) posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSID);

    /* This link leads to the running program even after an upgrade has replaced its file. */
    char *arguments[] = {"stackd-worker", WORKER_ARGUMENT, NULL};
    return -posix_spawn(pid, "/proc/self/exe", &actions, &attributes, arguments, environment);
}

static int start_process(struct worker *worker) {
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return negative_errno();
    worker->socket = pair[0];
    pid_t pid;
    int r = spawn(pair[1], &pid);
    close(pair[1]);
    if (r < 0)
        return r;

    /* The worker waits for its order, so the number cannot have passed to another process. */
    worker->pidfd = pidfd_of(pid);
    if (worker->pidfd < 0) {
        r = negative_errno();
        kill(pid, SIGKILL);
        waitpid(pid, NULL, 0);
        return r;
    }
    int fds[] = {worker->setup.binary_fd, worker->setup.output_fd};
    return packet_send(worker->socket, &worker->setup.order, sizeof(worker->setup.order), fds,
                       COUNT_OF(fds));
}

int worker_start(sd_event *loop, const struct worker_setup *setup, struct worker **result) {
    CLEANUP(worker_freep) struct worker *worker = NEW(struct worker);
    *worker = (struct worker){.setup = *setup, .socket = -1, .pidfd = -1};
    int r = start_process(worker);
    if (r >= 0)
        r = sd_event_add_io(loop, &worker->exit_source, worker->pidfd, EPOLLIN, on_exit_unannounced,
                            worker);
    if (r >= 0)
        r = sd_event_source_set_enabled(worker->exit_source, SD_EVENT_OFF);
    if (r >= 0)
        r = sd_event_add_io(loop, &worker->socket_source, worker->socket, EPOLLIN, on_report,
                            worker);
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
    if (packet_send(worker->socket, &answer, sizeof(answer), candidates->fds, candidates->count) <
        0)
        shutdown(worker->socket, SHUT_WR); /* it then exits, which is reported as usual */
}

void worker_kill_and_wait(struct worker *worker) {
    if (!worker || worker->pidfd < 0)
        return;
    pidfd_kill(worker->pidfd, SIGKILL);
    poll(&(struct pollfd){.fd = worker->pidfd, .events = POLLIN}, 1, FAREWELL_MSEC);
    reap(worker->pidfd);
    worker->exit_source = sd_event_source_disable_unref(worker->exit_source);
    closep(&worker->pidfd);
}

static int on_exit_awaited(sd_event_source *source, int fd, uint32_t events UNUSED,
                           void *data UNUSED) {
    reap(fd);
    sd_event_source_disable_unref(source);
    return 0;
}

/* A process that waits for a dead file server may take for ever to die. */
static void reap_later(struct worker *worker) {
    sd_event *loop = sd_event_source_get_event(worker->exit_source);
    worker->exit_source = sd_event_source_disable_unref(worker->exit_source);
    pidfd_kill(worker->pidfd, SIGKILL);

    sd_event_source *source;
    if (sd_event_add_io(loop, &source, worker->pidfd, EPOLLIN, on_exit_awaited, NULL) < 0) {
        worker_kill_and_wait(worker);
        return;
    }
    sd_event_source_set_io_fd_own(source, true);
    sd_event_source_set_floating(source, true);
    sd_event_source_unref(source);
}

void worker_free(struct worker *worker) {
    if (!worker)
        return;
    if (worker->exit_source)
        reap_later(worker);
    sd_event_source_disable_unref(worker->socket_source);
    sd_event_source_disable_unref(worker->timer);
    closep(&worker->socket);
    free(worker);
}
