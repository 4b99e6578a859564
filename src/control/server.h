/* The daemon's end of the control socket. No client, however slow, ever blocks the loop. */
#pragma once

#include <jansson.h>
#include <systemd/sd-event.h>

#include "control/listener.h"

#define CONTROL_MAX_CLIENTS 64
#define CONTROL_MAX_REQUEST 4096

struct control_server;
struct control_request;

/* A row with no name ends a table. */
struct control_command {
    const char *name;
    enum control_rights needs;
    /* Must answer `request`, now or later. `arguments` is valid until then. */
    void (*run)(void *data, struct control_request *request, const json_t *arguments);
};

struct control_server *control_server_new(sd_event *loop, const struct control_command *commands,
                                          void *data);
/* Drops the requests that have not been answered. */
void control_server_free(struct control_server *server);

/* Listens there from now on. Clients that are connected stay, and on failure the old socket does.
 */
int control_server_listen(struct control_server *server, const char *path, gid_t reader_group,
                          struct error *error);

/* Each ends the request. control_reply takes `reply`; NULL is an empty one. */
void control_reply(struct control_request *request, json_t *reply);
void control_refuse(struct control_request *request, const char *format, ...) PRINTF(2, 3);
