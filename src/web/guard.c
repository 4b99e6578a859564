#include "web/guard.h"

#include <fcntl.h>
#include <limits.h>
#include <strings.h>

#include "util/file.h"
#include "util/text.h"

enum {
    SHORTEST_TOKEN = 16,
    LONGEST_TOKEN = 512,
};

/* Padded with zeros, so that comparing two takes the same time whatever their lengths. */
struct token {
    char text[LONGEST_TOKEN + 2];
};

struct guard {
    const struct web_config *config;
    struct token token;
    char hostname[HOST_NAME_MAX + 1];
};

static struct token token_from(const char *text) {
    struct token token = {0};
    memcpy(token.text, text, strnlen(text, LONGEST_TOKEN + 1));
    return token;
}

static bool token_equal(const struct token *a, const struct token *b) {
    volatile unsigned char difference = 0;
    for (size_t i = 0; i < sizeof(a->text); i++)
        difference |= a->text[i] ^ b->text[i];
    return difference == 0;
}

static int read_token(const char *path, struct token *token, struct error *error) {
    CLEANUP(freep) char *data = NULL;
    int r = file_read_at(AT_FDCWD, path, 4 * LONGEST_TOKEN, &data, NULL);
    if (r < 0 && r != -EFBIG)
        return error_set(error, -EINVAL, "cannot read token_file %s: %s", path, strerror(-r));

    const char *text = r < 0 ? "" : text_after(data, "\xef\xbb\xbf") ?: data;
    text += strspn(text, " \t\r\n");
    size_t length = strcspn(text, " \t\r\n");
    const char *rest = text + length;
    if (length < SHORTEST_TOKEN || length > LONGEST_TOKEN || rest[strspn(rest, " \t\r\n")])
        return error_set(error, -EINVAL,
                         "token_file %s must hold one word of %d to %d characters; "
                         "`openssl rand -hex 24` makes one",
                         path, SHORTEST_TOKEN, LONGEST_TOKEN);
    memcpy(token->text, text, length);
    return 0;
}

int guard_new(const struct web_config *config, struct guard **guard, struct error *error) {
    CLEANUP(freep) struct guard *made = NEW(struct guard);
    made->config = config;
    gethostname(made->hostname, sizeof(made->hostname) - 1);
    int r = web_config_check(config, error);
    if (r >= 0 && config->token_file)
        r = read_token(config->token_file, &made->token, error);
    if (r < 0)
        return r;
    *guard = TAKE(made);
    return 0;
}

void guard_free(struct guard *guard) {
    free(guard);
}

/* A web page can point a name of its own at this address, and so read it from inside the reader's
 * browser. The name then shows in the Host header. */
static bool host_is_ours(const struct guard *guard, const char *header) {
    const char *colon = strrchr(header, ':');
    bool has_port = colon && !colon[1 + strspn(colon + 1, "0123456789")];
    CLEANUP(freep)
    char *host = xstrndup(header, has_port ? (size_t)(colon - header) : strlen(header));

    VECTOR_FOREACH (name, &guard->config->hosts)
        if (strcasecmp(host, *name) == 0)
            return true;
    union socket_address address;
    bool has_token = guard->config->token_file != NULL;
    if (socket_address_parse_host(host, &address) == 0)
        return has_token || socket_address_is_loopback(&address);
    return has_token && strcasecmp(host, guard->hostname) == 0;
}

/* Another site may link to the page, but not have the reader's browser put this server to work. */
static bool is_from_another_site(const struct request *request) {
    const char *site = request_header(request, "Sec-Fetch-Site");
    if (site)
        return !text_equal(site, "same-origin") && !text_equal(site, "none") &&
               !text_equal(request->path, "/");
    const char *origin = request_header(request, MHD_HTTP_HEADER_ORIGIN);
    const char *host = origin ? strstr(origin, "://") : NULL;
    return origin &&
           (!host || strcasecmp(host + 3, request_header(request, MHD_HTTP_HEADER_HOST)) != 0);
}

/* Browsers and pprof can send the token only as a password. */
static struct token offered_token(const struct request *request) {
    static const char bearer[] = "Bearer ";
    const char *header = request_header(request, MHD_HTTP_HEADER_AUTHORIZATION);
    if (header && strncasecmp(header, bearer, strlen(bearer)) == 0)
        return token_from(header + strlen(bearer));

    char *password = NULL;
    char *user = MHD_basic_auth_get_username_password(request->connection, &password);
    struct token token = token_from(password ? password : "");
    MHD_free(user);
    MHD_free(password);
    return token;
}

unsigned guard_check(const struct guard *guard, struct request *request) {
    const char *host = request_header(request, MHD_HTTP_HEADER_HOST);
    if (!host)
        return request_fail(request, MHD_HTTP_BAD_REQUEST, "the request has no Host header");
    if (!host_is_ours(guard, host))
        return request_fail(request, MHD_HTTP_FORBIDDEN,
                            "'%.100s' is not a name of this server; if it should be, add it to "
                            "hosts under [web]",
                            host);
    if (is_from_another_site(request))
        return request_fail(request, MHD_HTTP_FORBIDDEN, "other sites may link only to /");
    if (!guard->config->token_file)
        return 0;

    struct token offered = offered_token(request);
    if (token_equal(&offered, &guard->token))
        return 0;
    request_add_header(request, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Basic realm=\"stackd\"");
    return request_fail(request, MHD_HTTP_UNAUTHORIZED,
                        "send the token from token_file, as a bearer token or as the password of "
                        "any user name");
}
