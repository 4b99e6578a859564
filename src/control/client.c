#include "control/client.h"

#include <poll.h>
#include <string.h>

#include "control/address.h"
#include "util/alloc.h"
#include "util/clock.h"

static int connect_to(const char *path, uint64_t timeout) {
    struct sockaddr_un address = control_address(path);
    struct timeval limit = {(time_t)(timeout / USEC_PER_SEC), (long)(timeout % USEC_PER_SEC)};
    CLEANUP(closep) int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit)) < 0 ||
        setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit)) < 0 ||
        connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0)
        return negative_errno();
    return take_fd(&fd);
}

static int explain(int code, const char *path, struct error *error) {
    if (code == -ENOENT || code == -ECONNREFUSED)
        return error_set(error, -ENOTCONN,
                         "stackd is not running, or does not listen on %s; try 'systemctl start "
                         "stackd'",
                         path);
    if (code == -EACCES)
        return error_set(error, code, "cannot connect to %s: be root, or join the group stackd",
                         path);
    if (code == -EAGAIN)
        return error_set(error, -ETIMEDOUT, "stackd did not answer in time; see its log");
    return error_set(error, code, "cannot talk to stackd on %s: %s", path, strerror(-code));
}

int control_call(const char *path, json_t *request, uint64_t timeout, json_t **result,
                 struct error *error) {
    return control_call_unless((struct control_cancel){.stop_fd = -1, .peer_fd = -1}, path, request,
                               timeout, result, error);
}

int control_call_unless(struct control_cancel cancel, const char *path, json_t *request,
                        uint64_t timeout, json_t **result, struct error *error) {
    CLEANUP(freep) char *text = json_dumps(request, JSON_COMPACT);
    json_decref(request);
    if (!text)
        return error_set(error, -EINVAL, "a name in the request is not valid UTF-8");
    CLEANUP(closep) int fd = connect_to(path, timeout);
    if (fd < 0)
        return explain(fd, path, error);

    /* A daemon that refuses this client does not read, but says why all the same. */
    CLEANUP(freep) char *line = xasprintf("%s\n", text);
    (void)send(fd, line, strlen(line), MSG_NOSIGNAL);
    struct pollfd watched[] = {{fd, POLLIN}, {cancel.stop_fd, POLLIN}, {cancel.peer_fd, POLLRDHUP}};
    if (poll(watched, COUNT_OF(watched), (int)(timeout / USEC_PER_MSEC)) == 0)
        return explain(-EAGAIN, path, error);
    if (watched[1].revents || watched[2].revents)
        return error_set(error, -ECANCELED, "stopped while waiting for stackd");
    CLEANUP(fclosep) FILE *stream = fdopen(take_fd(&fd), "r");
    errno = 0;
    json_auto_t *reply = stream ? json_loadf(stream, JSON_DISABLE_EOF_CHECK, NULL) : NULL;
    if (!reply && errno == EAGAIN)
        return explain(-EAGAIN, path, error);
    if (!json_is_object(reply))
        return error_set(error, -ECONNRESET, "stackd stopped before it answered; see its log");

    const char *refusal = json_string_value(json_object_get(reply, "error"));
    if (refusal)
        return error_set(error, -EREMOTE, "%s", refusal);
    *result = TAKE(reply);
    return 0;
}
