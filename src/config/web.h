/* The [web] section: where `stackctl serve` listens, and whom it answers. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>

#include "util/error.h"
#include "util/vector.h"

#define WEB_DEFAULT_LISTEN "127.0.0.1:7420"

union socket_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

struct web_config {
    union socket_address listen;
    char *token_file; /* or NULL */
    VECTOR(char *) hosts;
};

/* "127.0.0.1", "[::1]" or "localhost". Never asks DNS. Leaves the port 0. */
int socket_address_parse_host(const char *text, union socket_address *address);
/* One of those, a colon and a port. With no host, the address is every one of IPv4. */
int socket_address_parse(const char *text, union socket_address *address, struct error *error);
bool socket_address_is_loopback(const union socket_address *address);

/* Refuses to let other hosts in without a token. */
int web_config_check(const struct web_config *web, struct error *error);

extern const struct key_type key_type_listen; /* union socket_address */
extern const struct key_type key_type_hosts;  /* string_list */
