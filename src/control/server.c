#include "control/server.h"

#include <stdarg.h>
#include <sys/socket.h>

#include "util/alloc.h"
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
    int fd;
    uint64_t serial;
    enum control_rights rights;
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
    const struct control_command *commands;
    void *data;
    struct listener listener;
    sd_event_source *source;
    struct timer pause;
    struct table requests; /* by descriptor */
    uint64_t admitted;
};

static void request_free(void *object) {
    struct control_request *request = object;
    table_remove(&request->server->requests, (uint64_t)request->fd);
    timer_clear(&request->deadline);
    sd_event_source_disable_unref(request->source);
    closep(&request->fd);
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

void control_reply(struct control_request *request, json_t *reply) {
    CLEANUP(freep) char *text = reply ? json_dumps(reply, JSON_COMPACT | JSON_WEIGHT_FLAGS) : NULL;
    json_decref(reply);
    request->reply = xasprintf("%s\n", text ? text : "{}");
    request->reply_size = strlen(request->reply);
    timer_set_in(&request->deadline, REPLY_TIME_LIMIT);
    sd_event_source_set_io_events(request->source, EPOLLOUT);
    sd_event_source_set_enabled(request->source, SD_EVENT_ON);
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

static void dispatch(struct control_request *request, size_t length) {
    timer_unset(&request->deadline);
    sd_event_source_set_enabled(request->source, SD_EVENT_OFF);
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
        control_refuse(request, "%s needs root, or the group stackd", name);
    else
        command->run(request->server->data, request, request->arguments);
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

static int on_client(sd_event_source *source UNUSED, int fd UNUSED, uint32_t ready UNUSED,
                     void *data) {
    struct control_request *request = data;
    if (request->reply)
        send_reply(request);
    else
        receive(request);
    return 0;
}

/* So that clients who connect and say nothing cannot keep others out. */
static void drop_one_silent_client(struct control_server *server) {
    struct control_request *request;
    struct control_request *oldest = NULL;
    TABLE_FOREACH (request, &server->requests)
        if (!request->arguments && (!oldest || request->serial < oldest->serial))
            oldest = request;
    if (oldest)
        request_free(oldest);
}

static void admit(struct control_server *server, int fd) {
    struct control_request *request = NEW(struct control_request);
    request->server = server;
    request->serial = server->admitted++;
    request->fd = fd;
    request->rights = listener_rights_of(&server->listener, fd);
    if (request->rights != RIGHTS_NONE && server->requests.count >= CONTROL_MAX_CLIENTS)
        drop_one_silent_client(server);
    table_put(&server->requests, (uint64_t)fd, request);
    timer_init(&request->deadline, server->loop, request_free, request);
    timer_set_in(&request->deadline, REQUEST_TIME_LIMIT);

    if (sd_event_add_io(server->loop, &request->source, fd, EPOLLIN, on_client, request) < 0)
        request_free(request);
    else if (request->rights == RIGHTS_NONE)
        control_refuse(request, "stackd talks only to root, the group stackd and output_group");
    else if (server->requests.count > CONTROL_MAX_CLIENTS)
        control_refuse(request, "stackd is busy with %d other requests; try again",
                       CONTROL_MAX_CLIENTS);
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

struct control_server *control_server_new(sd_event *loop, const struct control_command *commands,
                                          void *data) {
    struct control_server *server = NEW(struct control_server);
    *server = (struct control_server){loop, commands, data};
    timer_init(&server->pause, loop, on_pause_over, server);
    return server;
}

static void stop_listening(struct control_server *server) {
    timer_unset(&server->pause);
    server->source = sd_event_source_disable_unref(server->source);
    listener_close(&server->listener);
}

void control_server_free(struct control_server *server) {
    if (!server)
        return;
    stop_listening(server);
    timer_clear(&server->pause);
    table_clear(&server->requests, request_free);
    free(server);
}

int control_server_listen(struct control_server *server, const char *path, gid_t reader_group,
                          struct error *error) {
    struct listener *listener = &server->listener;
    if (listener->path && text_equal(listener->path, path)) {
        listener_set_readers(listener, reader_group);
        return 0;
    }
    struct listener opened;
    int r = listener_open(&opened, path, reader_group, error);
    if (r < 0)
        return r;
    stop_listening(server);
    *listener = opened;
    r = sd_event_add_io(server->loop, &server->source, listener->fd, EPOLLIN, on_connection,
                        server);
    return r < 0 ? error_set(error, r, "cannot listen on %s: %s", path, strerror(-r)) : 0;
}
