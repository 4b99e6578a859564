#include "worker/spawner.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "util/pidfd.h"
#include "util/text.h"

enum {
    THREAD_STACK_BYTES = 256 * 1024,
    FAREWELL_MSEC = 200,
};

static int spawner_socket; /* or why there is none */

static void set_descriptors(posix_spawn_file_actions_t *actions, int socket) {
    posix_spawn_file_actions_adddup2(actions, socket, WORKER_SOCKET);
    posix_spawn_file_actions_addclosefrom_np(actions, WORKER_SOCKET + 1);
    posix_spawn_file_actions_addopen(actions, STDIN_FILENO, "/dev/null", O_RDWR, 0);
    posix_spawn_file_actions_adddup2(actions, STDIN_FILENO, STDOUT_FILENO);
#ifndef __SANITIZE_ADDRESS__ /* whose reports should be seen */
    posix_spawn_file_actions_adddup2(actions, STDIN_FILENO, STDERR_FILENO);
#endif
}

static int spawn(const char *argument, int socket, pid_t *pid) {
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
    char *arguments[] = {"stackd-worker", (char *)argument, NULL};
    return -posix_spawn(pid, "/proc/self/exe", &actions, &attributes, arguments, environment);
}

/* Answers each request, on the socket that came with it, with a PID or a negative errno. It never
 * ends, since workers die with the thread that started them. */
static void *serve(void *data) {
    int socket = (int)(intptr_t)data;
    int r = close_range(socket + 1, ~0U, CLOSE_RANGE_UNSHARE) < 0 ? negative_errno() : 0;
    if (r == 0 && socket > STDERR_FILENO + 1)
        close_range(STDERR_FILENO + 1, socket - 1, 0);
    packet_send(socket, &r, sizeof(r), NULL, 0);

    const char *argument;
    int fds[PACKET_MAX_FDS];
    for (int count;
         r == 0 && (count = packet_receive(socket, &argument, sizeof(argument), fds)) >= 0;) {
        if (count == 0)
            continue;
        pid_t pid;
        int result = spawn(argument, fds[0], &pid) ?: pid;
        packet_send(fds[0], &result, sizeof(result), NULL, 0);
        close(fds[0]);
    }
    return NULL;
}

static int receive_result(int socket) {
    int result;
    int fds[PACKET_MAX_FDS];
    int r = packet_receive(socket, &result, sizeof(result), fds);
    return r < 0 ? r : result;
}

static int start_thread(int socket) {
    sigset_t all;
    sigfillset(&all);
    CLEANUP(pthread_attr_destroy) pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, THREAD_STACK_BYTES);
    pthread_attr_setsigmask_np(&attributes, &all);
    pthread_t thread;
    return -pthread_create(&thread, &attributes, serve, (void *)(intptr_t)socket);
}

static void start_spawner(void) {
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0) {
        spawner_socket = negative_errno();
        return;
    }
    int r = start_thread(pair[1]) ?: receive_result(pair[0]);
    spawner_socket = r < 0 ? r : take_fd(&pair[0]);
    closep(&pair[0]);
    closep(&pair[1]);
}

void spawner_prepare(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_spawner);
}

int worker_process_start(const char *argument, struct worker_process *process) {
    spawner_prepare();
    if (spawner_socket < 0)
        return spawner_socket;
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return negative_errno();
    CLEANUP(closep) int socket = pair[0];
    int r = packet_send(spawner_socket, &argument, sizeof(argument), &pair[1], 1);
    close(pair[1]);
    pid_t pid = r < 0 ? r : receive_result(socket);
    if (pid < 0)
        return pid;

    /* The worker waits to be spoken to, so the number cannot have passed to another process. */
    int pidfd = pidfd_of(pid);
    if (pidfd < 0) {
        r = negative_errno();
        kill(pid, SIGKILL);
        waitpid(pid, NULL, 0);
        return r;
    }
    *process = (struct worker_process){.socket = take_fd(&socket), .pidfd = pidfd};
    return 0;
}

/* Someone else may have reaped it; the result is then zeroed. */
static siginfo_t reap(int pidfd) {
    siginfo_t info = {0};
    poll(&(struct pollfd){.fd = pidfd, .events = POLLIN}, 1, FAREWELL_MSEC);
    waitid(WAIT_FOR_PIDFD, (id_t)pidfd, &info, WEXITED | WNOHANG);
    return info;
}

void worker_process_explain_end(const struct worker_process *process, uint64_t memory_limit,
                                struct error *error) {
    siginfo_t info = reap(process->pidfd);
    if (info.si_code == CLD_EXITED && info.si_status == EXIT_FAILURE) /* as when malloc fails */
        error_format(error,
                     "the worker gave up, probably at its limit of %" PRIu64 " MiB of memory",
                     memory_limit >> 20);
    else if (info.si_code == CLD_EXITED)
        error_format(error, "the worker ended early, with status %d", info.si_status);
    else if (info.si_status == SIGKILL)
        error_format(error, "the worker was killed, perhaps for want of memory");
    else if (info.si_status != 0)
        error_format(error, "the worker crashed (%s)", sigdescr_np(info.si_status) ?: "a signal");
    else
        error_format(error, "the worker ended early");
}

void worker_process_end_now(struct worker_process *process) {
    if (process->pidfd >= 0) {
        pidfd_kill(process->pidfd, SIGKILL);
        reap(process->pidfd);
    }
    closep(&process->pidfd);
    closep(&process->socket);
}

static int on_exit_awaited(sd_event_source *source, int fd, uint32_t events UNUSED,
                           void *data UNUSED) {
    reap(fd);
    sd_event_source_disable_unref(source);
    return 0;
}

/* A process that waits for a dead file server may take for ever to die. */
void worker_process_end(struct worker_process *process, sd_event *loop) {
    sd_event_source *source;
    if (process->pidfd >= 0 &&
        sd_event_add_io(loop, &source, process->pidfd, EPOLLIN, on_exit_awaited, NULL) >= 0) {
        pidfd_kill(take_fd(&process->pidfd), SIGKILL);
        sd_event_source_set_io_fd_own(source, true);
        sd_event_source_set_floating(source, true);
        sd_event_source_unref(source);
    }
    worker_process_end_now(process);
}
