#include "control/server.h"

#include <stdarg.h>
#include <sys/socket.h>

#include "control/listener.h"
#include "util/clock.h"
#include "util/json_value.h"
#include "util/table.h"
#include "util/text.h"
#include "util/timer.h"

#define REQUEST_TIME_LIMIT (5 * USEC_PER_SEC)
#define REPLY_TIME_LIMIT (30 * USEC_PER_SEC)
#define ACCEPT_PAUSE (100 * USEC_PER_MSEC)

struct control_request {
    struct control_server *server;
    int fd; /* -1 once the client has left */
    uint64_t serial;
    enum control_rights rights;
    const struct control_command *command; /* NULL until it has asked for one that it may use */
    control_left_fn left;
    void *left_data;
    sd_event_source *source;
    struct timer deadline;

    char line[CONTROL_MAX_REQUEST];
    size_t received;
    json_t *arguments;
    char *reply;
    size_t reply_size;
    size_t sent;
};

struct control_server {
    sd_event *loop;
    struct pool *pool;
    const struct control_command *commands;
    void *data;
    char *path;
    struct control_groups groups;
    sd_event_source *source; /* owns the listening socket */
    struct timer pause;
    struct table requests; /* by serial */
    uint64_t admitted;
};

struct listen_job {
    struct control_server *server;
    control_listening_fn done;
    char *old_path; /* NULL at first */
    char *path;
    struct control_groups groups;
    int fd; /* -1 unless the socket is new */
    struct error error;
};

static void disconnect(struct control_request *request) {
    request->source = sd_event_source_disable_unref(request->source);
    if (request->fd >= 0)
        close(take_fd(&request->fd));
}

static void request_free(void *object) {
    struct control_request *request = object;
    table_remove(&request->server->requests, request->serial);
    timer_clear(&request->deadline);
    disconnect(request);
    json_decref(request->arguments);
    free(request->reply);
    free(request);
}

static void send_reply(struct control_request *request) {
    ssize_t sent = send(request->fd, request->reply + request->sent,
                        request->reply_size - request->sent, MSG_NOSIGNAL);
    request->sent += sent > 0 ? (size_t)sent : 0;
    if (request->sent == request->reply_size || (sent < 0 && errno != EAGAIN))
        request_free(request);
}

size_t control_unsent_bytes(const struct control_request *request) {
    size_t bytes = 0;
    const struct control_request *other;
    TABLE_FOREACH (other, &request->server->requests)
        bytes += other->reply_size;
    return bytes;
}

/* Through a stream, which makes no copy of what may be megabytes. */
static int format_reply(struct control_request *request, const json_t *reply) {
    FILE *stream = open_memstream(&request->reply, &request->reply_size);
    if (!stream)
        return negative_errno();
    int r =
        reply ? json_dumpf(reply, stream, JSON_COMPACT | JSON_WEIGHT_FLAGS) : fputs("{}", stream);
    fputc('\n', stream);
    return fclose(stream) != 0 || r < 0 ? -ENOMEM : 0;
}

void control_reply(struct control_request *request, json_t *reply) {
    int r = request->fd < 0 ? -EPIPE : format_reply(request, reply);
    json_decref(reply);
    if (r < 0) {
        request_free(request);
        return;
    }
    timer_set_in(&request->deadline, REPLY_TIME_LIMIT);
    sd_event_source_set_io_events(request->source, EPOLLOUT);
    send_reply(request);
}

void control_refuse(struct control_request *request, const char *format, ...) {
    struct error error;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error.text, sizeof(error.text), format, arguments);
    va_end(arguments);
    control_reply(request, json_pack("{so}", "error", json_printable(error.text)));
}

void control_on_leave(struct control_request *request, control_left_fn left, void *data) {
    request->left = left;
    request->left_data = data;
}

/* The others with the same rights and the same command, or with none yet. */
struct rivals {
    size_t count;
    size_t connected;
    struct control_request *oldest; /* of those that are connected */
};

static struct rivals rivals_of(const struct control_request *request,
                               const struct control_command *command) {
    struct rivals rivals = {0};
    struct control_request *other;
    TABLE_FOREACH (other, &request->server->requests) {
        if (other == request || other->rights != request->rights || other->command != command)
            continue;
        rivals.count++;
        rivals.connected += other->fd >= 0;
        if (other->fd >= 0 && (!rivals.oldest || other->serial < rivals.oldest->serial))
            rivals.oldest = other;
    }
    return rivals;
}

/* What it has asked for goes on. */
static void turn_out(struct control_request *request) {
    static const char farewell[] =
        "{\"error\":\"too many wait for the same; stackd goes on with it, unwatched\"}\n";
    if (!request->command || request->reply) {
        request_free(request);
        return;
    }
    (void)send(request->fd, farewell, strlen(farewell), MSG_NOSIGNAL);
    disconnect(request);
}

static bool make_room(const struct control_request *request,
                      const struct control_command *command) {
    struct rivals rivals = rivals_of(request, command);
    if (command && (command->is_costly || request->rights < RIGHTS_ALL))
        return rivals.count < CONTROL_MAX_RIVALS;
    if (rivals.connected >= CONTROL_MAX_RIVALS)
        turn_out(rivals.oldest);
    return true;
}

static void run(struct control_request *request, const struct control_command *command) {
    request->command = command;
    command->run(request->server->data, request, request->arguments);
}

static void dispatch(struct control_request *request, size_t length) {
    timer_unset(&request->deadline);
    /* That leaves only the hang-up, which a client that just stops writing does not cause. */
    sd_event_source_set_io_events(request->source, 0);
    request->arguments = json_loadb(request->line, length, 0, NULL);
    const char *name = json_string_value(json_object_get(request->arguments, "command"));
    const struct control_command *command = request->server->commands;
    while (name && command->name && !text_equal(command->name, name))
        command++;

    if (!name)
        control_refuse(request, "a request is a JSON object with a \"command\", on one line");
    else if (!command->name)
        control_refuse(request, "this stackd has no command \"%s\"; restart it after upgrades",
                       name);
    else if (request->rights < command->needs)
        control_refuse(request, "%s needs root, or the group stackd%s", name,
                       request->rights == RIGHTS_RECORD ? " without stackd-view" : "");
    else if (!make_room(request, command))
        control_refuse(request, "stackd is busy with %d other requests for %s; try again",
                       CONTROL_MAX_RIVALS, name);
    else
        run(request, command);
}

static void receive(struct control_request *request) {
    ssize_t got = recv(request->fd, request->line + request->received,
                       sizeof(request->line) - request->received, 0);
    if (got < 0 && errno == EAGAIN)
        return;
    request->received += got > 0 ? (size_t)got : 0;
    const char *end = memchr(request->line, '\n', request->received);
    if (got < 0 || request->received == 0)
        request_free(request);
    else if (end || got == 0)
        dispatch(request, end ? (size_t)(end - request->line) : request->received);
    else if (request->received == sizeof(request->line))
        control_refuse(request, "a request may be at most %d bytes", CONTROL_MAX_REQUEST);
}

static void on_hang_up(struct control_request *request) {
    disconnect(request);
    if (request->left)
        request->left(request->left_data, request);
}

static int on_client(sd_event_source *source UNUSED, int fd UNUSED, uint32_t ready UNUSED,
                     void *data) {
    struct control_request *request = data;
    if (request->reply)
        send_reply(request);
    else if (request->command)
        on_hang_up(request);
    else
        receive(request);
    return 0;
}

static void admit(struct control_server *server, int fd) {
    struct control_request *request = NEW(struct control_request);
    request->server = server;
    request->serial = server->admitted++;
    request->fd = fd;
    request->rights = control_rights_of(&server->groups, fd);
    make_room(request, NULL);
    table_put(&server->requests, request->serial, request);
    timer_init(&request->deadline, server->loop, request_free, request);
    timer_set_in(&request->deadline, REQUEST_TIME_LIMIT);

    if (sd_event_add_io(server->loop, &request->source, fd, EPOLLIN, on_client, request) < 0)
        request_free(request);
    else if (request->rights == RIGHTS_NONE)
        control_refuse(request, "stackd talks only to root, the group stackd and output_group, "
                                "and never to the group stackd-files");
    else
        receive(request);
}

static int on_connection(sd_event_source *source, int listener_fd, uint32_t ready UNUSED,
                         void *data) {
    struct control_server *server = data;
    int fd = accept4(listener_fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (fd >= 0) {
        admit(server, fd);
    } else if (errno != EAGAIN) {
        /* Out of descriptors, the socket stays readable and the loop would spin. */
        sd_event_source_set_enabled(source, SD_EVENT_OFF);
        timer_set_in(&server->pause, ACCEPT_PAUSE);
    }
    return 0;
}

static void on_pause_over(void *data) {
    sd_event_source_set_enabled(((struct control_server *)data)->source, SD_EVENT_ON);
}

struct control_server *control_server_new(struct pool *pool, const struct control_command *commands,
                                          void *data) {
    struct control_server *server = NEW(struct control_server);
    *server = (struct control_server){.loop = pool_loop(pool),
                                      .pool = pool,
                                      .commands = commands,
                                      .data = data,
                                      .groups = CONTROL_NO_GROUPS};
    timer_init(&server->pause, server->loop, on_pause_over, server);
    return server;
}

void control_server_free(struct control_server *server) {
    if (!server)
        return;
    if (server->path)
        unlink(server->path);
    free(server->path);
    sd_event_source_disable_unref(server->source);
    timer_clear(&server->pause);
    table_clear(&server->requests, request_free);
    free(server);
}

static void prepare_socket(void *data) {
    struct listen_job *job = data;
    control_groups_look_up(&job->groups);
    if (!job->old_path || !text_equal(job->old_path, job->path)) {
        job->fd = listener_open(job->path, &job->error);
        if (job->fd < 0)
            return;
        if (job->old_path)
            unlink(job->old_path);
    }
    listener_share(job->path, &job->groups);
}

static void take_socket(struct control_server *server, struct listen_job *job) {
    timer_unset(&server->pause);
    server->source = sd_event_source_disable_unref(server->source);
    free(TAKE(server->path));
    int r = sd_event_add_io(server->loop, &server->source, job->fd, EPOLLIN, on_connection, server);
    if (r < 0) {
        error_format(&job->error, "cannot listen on %s: %s", job->path, strerror(-r));
        return;
    }
    sd_event_source_set_io_fd_own(server->source, true);
    take_fd(&job->fd);
    server->path = TAKE(job->path);
}

static void on_socket_prepared(void *data, bool abandoned) {
    CLEANUP(freep) struct listen_job *job = data;
    struct control_server *server = job->server;
    if (!abandoned) {
        server->groups = job->groups;
        if (job->fd >= 0)
            take_socket(server, job);
        job->done(server->data, *job->error.text ? job->error.text : NULL);
    }
    closep(&job->fd);
    free(job->old_path);
    free(job->path);
}

void control_server_listen(struct control_server *server, const char *path, gid_t reader_group,
                           control_listening_fn done) {
    struct listen_job job = {.server = server,
                             .done = done,
                             .old_path = server->path ? xstrdup(server->path) : NULL,
                             .path = xstrdup(path),
                             .groups = server->groups,
                             .fd = -1};
    job.groups.reader = reader_group;
    pool_submit_urgent(server->pool, prepare_socket, on_socket_prepared,
                       xmemdup(&job, sizeof(job)));
}
