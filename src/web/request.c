#include "web/request.h"

#include <poll.h>
#include <stdarg.h>

#include "config/value.h"
#include "util/json_value.h"
#include "util/text.h"

const char *request_parameter(const struct request *request, const char *name) {
    const char *value =
        MHD_lookup_connection_value(request->connection, MHD_GET_ARGUMENT_KIND, name);
    return value && value[0] ? value : NULL;
}

bool request_flag(const struct request *request, const char *name) {
    const char *value = NULL;
    if (MHD_lookup_connection_value_n(request->connection, MHD_GET_ARGUMENT_KIND, name,
                                      strlen(name), &value, NULL) != MHD_YES)
        return false;
    bool is_set;
    return !value || (value_parse_boolean(value, &is_set, NULL) < 0 ? *value != '\0' : is_set);
}

const char *request_header(const struct request *request, const char *name) {
    return MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
}

int request_number(const struct request *request, const char *name, double least, double most,
                   double *number, struct error *error) {
    const char *text = request_parameter(request, name);
    if (!text)
        return 0;
    char *end;
    double parsed = strtod(text, &end);
    if (*end || !(parsed >= least && parsed <= most))
        return error_set(error, -EINVAL, "%s must be a number from %.15g to %.15g, not '%.40s'",
                         name, least, most, text);
    *number = parsed;
    return 0;
}

bool request_abandoned(const struct request *request) {
    const union MHD_ConnectionInfo *info =
        MHD_get_connection_info(request->connection, MHD_CONNECTION_INFO_CONNECTION_FD);
    struct pollfd socket = {.fd = info->connect_fd, .events = POLLRDHUP};
    return poll(&socket, 1, 0) > 0;
}

/* Formats the arguments that follow `format` into the array `text`. */
#define FORMAT_PRINTABLE(text, format)                                                             \
    do {                                                                                           \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        vsnprintf(text, sizeof(text), format, arguments);                                          \
        va_end(arguments);                                                                         \
        text_make_printable(text);                                                                 \
    } while (0)

void request_add_header(struct request *request, const char *name, const char *format, ...) {
    char value[512];
    FORMAT_PRINTABLE(value, format);
    VECTOR_PUSH(&request->headers, (struct reply_header){name, xstrdup(value)});
}

unsigned request_fail(struct request *request, unsigned status, const char *format, ...) {
    struct error cause;
    FORMAT_PRINTABLE(cause.text, format);
    request->content_type = NULL;
    rewind(request->reply); /* a memory stream ends where it was last written */
    fprintf(request->reply, "%s%s\n", request->failure_prefix ?: "", cause.text);
    return status;
}

unsigned request_fail_with(struct request *request, int code, const struct error *error) {
    unsigned status = MHD_HTTP_INTERNAL_SERVER_ERROR;
    if (code == -EINVAL || code == -ERANGE || code == -E2BIG || code == -EOPNOTSUPP)
        status = MHD_HTTP_BAD_REQUEST;
    else if (code == -ENOENT || code == -ENODATA)
        status = MHD_HTTP_NOT_FOUND;
    return request_fail(request, status, "%s", error->text);
}

unsigned request_reply_json(struct request *request, json_t *json) {
    request->content_type = "application/json";
    int r = json_dumpf(json, request->reply, JSON_COMPACT | JSON_WEIGHT_FLAGS);
    json_decref(json);
    if (r < 0)
        return request_fail(request, MHD_HTTP_INTERNAL_SERVER_ERROR, "cannot encode the reply");
    return MHD_HTTP_OK;
}
