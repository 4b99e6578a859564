/* The daemon's end of the control socket. No client, however slow, ever blocks the loop.
 *
 * Clients compete for room only with those who have the same rights and ask for the same command,
 * so no crowd keeps an operator out. */
#pragma once

#include <jansson.h>

#include "control/access.h"
#include "util/error.h"
#include "util/pool.h"
#include "util/vector.h"

#define CONTROL_MAX_RIVALS 64
#define CONTROL_MAX_REQUEST 4096

struct control_server;
struct control_request;

typedef VECTOR(struct control_request *) control_request_list;

/* A row with no name ends a table. */
struct control_command {
    const char *name;
    enum control_rights needs;
    /* Each request adds work, so one too many is refused even to an operator. For other commands,
     * an operator takes the place of the one who has waited longest. */
    bool is_costly;
    /* Must answer `request`, now or later, even if its client has left. `arguments` is valid until
     * then. */
    void (*run)(void *data, struct control_request *request, const json_t *arguments);
};

struct control_server *control_server_new(struct pool *pool, const struct control_command *commands,
                                          void *data);
/* Free the pool first. Drops the requests that have not been answered. */
void control_server_free(struct control_server *server);

/* Listens there from now on, and then calls `done` with the server's data; not again before that.
 * Clients that are connected stay, and on failure the old socket does. `failure` is NULL for
 * success. */
typedef void (*control_listening_fn)(void *data, const char *failure);
void control_server_listen(struct control_server *server, const char *path, gid_t reader_group,
                           control_listening_fn done);

/* Calls `left` if the client closes its connection before the answer. It may answer. */
typedef void (*control_left_fn)(void *data, struct control_request *request);
void control_on_leave(struct control_request *request, control_left_fn left, void *data);

/* The size of all the replies that their clients have yet to read. */
size_t control_unsent_bytes(const struct control_request *request);

/* Each ends the request. control_reply takes `reply`; NULL is an empty one. */
void control_reply(struct control_request *request, json_t *reply);
void control_refuse(struct control_request *request, const char *format, ...) PRINTF(2, 3);
