/* The HTTP server of `stackctl serve`. */
#pragma once

#include "config/config.h"

struct server;

/* Listens, and answers on threads of its own. `config` must outlive the server. Fails with
 * -EINVAL if the configuration is at fault. */
int server_new(const struct config *config, struct server **server, struct error *error);
/* Ends all connections, and waits for their handlers. */
void server_free(struct server *server);
DEFINE_CLEANUP(struct server, server_free)

/* "http://127.0.0.1:7420/", with the port that was chosen if 0 was asked for. */
const char *server_url(const struct server *server);
