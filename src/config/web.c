#include "config/web.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <strings.h>

#include "config/keys.h"
#include "config/value.h"
#include "util/text.h"

int socket_address_parse_host(const char *text, union socket_address *address) {
    union socket_address parsed;
    memset(&parsed, 0, sizeof(parsed));
    if (strcasecmp(text, "localhost") == 0)
        text = "127.0.0.1";

    if (text[0] == '[' && text_ends_with(text, "]")) {
        CLEANUP(freep) char *inside = xstrndup(text + 1, strlen(text) - 2);
        parsed.v6.sin6_family = AF_INET6;
        if (inet_pton(AF_INET6, inside, &parsed.v6.sin6_addr) != 1)
            return -EINVAL;
    } else {
        parsed.v4.sin_family = AF_INET;
        if (inet_pton(AF_INET, text, &parsed.v4.sin_addr) != 1)
            return -EINVAL;
    }
    *address = parsed;
    return 0;
}

int socket_address_parse(const char *text, union socket_address *address, struct error *error) {
    const char *colon = strrchr(text, ':');
    CLEANUP(freep) char *host = xstrndup(text, colon ? (size_t)(colon - text) : 0);
    uint64_t port;
    if (!colon || value_parse_number(colon + 1, &port, NULL) < 0 || port > UINT16_MAX ||
        socket_address_parse_host(host[0] ? host : "0.0.0.0", address) < 0)
        return error_set(error, -EINVAL,
                         "'%.80s' is not an IP address and a port, such as " WEB_DEFAULT_LISTEN
                         " or [::1]:7420",
                         text);
    address->v4.sin_port = htons((uint16_t)port); /* where IPv6 has it too */
    return 0;
}

bool socket_address_is_loopback(const union socket_address *address) {
    if (address->any.sa_family == AF_INET6)
        return memcmp(&address->v6.sin6_addr, &in6addr_loopback, sizeof(in6addr_loopback)) == 0;
    return ntohl(address->v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

int web_config_check(const struct web_config *web, struct error *error) {
    if (web->token_file || socket_address_is_loopback(&web->listen))
        return 0;
    return error_set(error, -EINVAL,
                     "other hosts could reach this address; set token_file under [web], or listen "
                     "on " WEB_DEFAULT_LISTEN);
}

static int parse_listen(const struct key *key UNUSED, const char *text, void *field,
                        struct error *error) {
    return socket_address_parse(text, field, error);
}

static int parse_host(const struct key *key UNUSED, const char *text, void *field,
                      struct error *error) {
    for (const char *at = text; *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr("._-", *at))
            return error_set(error, -EINVAL,
                             "'%.80s' is not a host name; leave out the scheme and the port", text);
    VECTOR_PUSH((string_list *)field, xstrdup(text));
    return 0;
}

static void clear_hosts(void *field) {
    string_list_clear(field);
}

const struct key_type key_type_listen = {SYNTAX_WORD, parse_listen};
const struct key_type key_type_hosts = {SYNTAX_WORDS, parse_host, clear_hosts, .adds = true};
