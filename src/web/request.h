/* One HTTP request, as a handler sees it.
 *
 * Each connection has a thread, so a handler may block, and must be thread-safe. It writes the
 * reply's body to `reply` and returns the status. */
#pragma once

#include <jansson.h>
#include <microhttpd.h>

#include "config/config.h"

#ifndef MHD_HTTP_CONTENT_TOO_LARGE /* had another name before 0.9.74 */
#define MHD_HTTP_CONTENT_TOO_LARGE 413
#endif

struct address_book;
struct history;

/* What all requests share. */
struct site {
    const struct config *config;
    struct history *history;
    struct address_book *addresses;
    int stopping_fd; /* becomes readable when the server stops */
};

struct reply_header {
    const char *name;
    char *value;
};

struct request {
    const struct site *site;
    struct MHD_Connection *connection;
    const char *method;
    const char *path;
    /* For a route with a "*": a target that is configured, or has a folder. */
    char target[CONFIG_MAX_NAME + 1];
    VECTOR(char) body; /* a NUL follows it */

    FILE *reply;
    const char *content_type;   /* plain text unless the handler sets it */
    const char *failure_prefix; /* or NULL */
    VECTOR(struct reply_header) headers;
};

/* A decoded query parameter. NULL if it is absent or empty. */
const char *request_parameter(const struct request *request, const char *name);
/* Whether the parameter stands alone, or has a value that is neither empty nor a word for no. */
bool request_flag(const struct request *request, const char *name);
const char *request_header(const struct request *request, const char *name);
/* Leaves `*number` as it is if the parameter is absent. */
int request_number(const struct request *request, const char *name, double least, double most,
                   double *number, struct error *error);

/* Whether the client has left or the server is stopping. A handler that takes long should ask. */
bool request_abandoned(const struct request *request);

/* `name` is not copied. */
void request_add_header(struct request *request, const char *name, const char *format, ...)
    PRINTF(3, 4);
/* Makes one line of plain text the whole reply, and returns `status`. */
unsigned request_fail(struct request *request, unsigned status, const char *format, ...)
    PRINTF(3, 4);
/* The same, with the status that fits a negative errno. */
unsigned request_fail_with(struct request *request, int code, const struct error *error);
/* Replies with `json`, which it takes, and returns 200. */
unsigned request_reply_json(struct request *request, json_t *json);
