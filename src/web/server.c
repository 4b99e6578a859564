#include "web/server.h"

#include <netdb.h>
#include <semaphore.h>
#include <string.h>
#include <sys/eventfd.h>
#include <time.h>

#include "config/value.h"
#include "web/address_book.h"
#include "web/guard.h"
#include "web/history.h"
#include "web/routes.h"

enum {
    MAX_CONNECTIONS = 128,
    IDLE_SECONDS = 20,
    HEADER_BYTES = 64 * 1024, /* the library answers 414 or 431 beyond it */
    TURN_WAIT_SECONDS = 1,
    ADDRESS_BOOK_BYTES = 64 << 20,
};

static const unsigned most_at_once[ROUTE_COST_COUNT] = {
    [ROUTE_QUICK] = 32,
    [ROUTE_COMPUTES] = 4,
    [ROUTE_WAITS] = 16,
};

static const char *const common_headers[][2] = {
    {"Content-Security-Policy",
     "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
     "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"},
    {"X-Content-Type-Options", "nosniff"},
    {"Referrer-Policy", "no-referrer"},
    {"Cross-Origin-Resource-Policy", "same-origin"},
    {"Cache-Control", "no-store"},
};

struct server {
    struct site site;
    struct guard *guard;
    sem_t turns[ROUTE_COST_COUNT];
    struct MHD_Daemon *daemon;
    char *url;
};

struct exchange {
    struct request request;
    const struct route *route;
    char *reply;
    size_t reply_size;
};

static void exchange_free(void *data UNUSED, struct MHD_Connection *connection UNUSED, void **state,
                          enum MHD_RequestTerminationCode reason UNUSED) {
    struct exchange *exchange = TAKE(*state);
    if (!exchange)
        return;
    fclosep(&exchange->request.reply);
    VECTOR_FOREACH (header, &exchange->request.headers)
        free(header->value);
    VECTOR_CLEAR(&exchange->request.headers);
    VECTOR_CLEAR(&exchange->request.body);
    free(exchange->reply);
    free(exchange);
}

static enum MHD_Result send_reply(struct exchange *exchange, unsigned status) {
    struct request *request = &exchange->request;
    bool failed = ferror(request->reply);
    if (fclose(TAKE(request->reply)) != 0 || failed)
        return MHD_NO;
    struct MHD_Response *response = MHD_create_response_from_buffer(
        exchange->reply_size, exchange->reply, MHD_RESPMEM_PERSISTENT);
    if (!response)
        return MHD_NO;

    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE,
                            request->content_type ?: "text/plain; charset=utf-8");
    for (size_t i = 0; i < COUNT_OF(common_headers); i++)
        MHD_add_response_header(response, common_headers[i][0], common_headers[i][1]);
    VECTOR_FOREACH (header, &request->headers)
        MHD_add_response_header(response, header->name, header->value);
    enum MHD_Result result = MHD_queue_response(request->connection, status, response);
    MHD_destroy_response(response);
    return result;
}

/* The library lets a request be refused only before its body is read, so its size must be known. */
static unsigned check_body_size(struct request *request, const struct route *route) {
    if (request_header(request, MHD_HTTP_HEADER_TRANSFER_ENCODING))
        return request_fail(request, MHD_HTTP_LENGTH_REQUIRED, "a body needs a Content-Length");
    const char *length = request_header(request, MHD_HTTP_HEADER_CONTENT_LENGTH);
    uint64_t size;
    if (length && (value_parse_number(length, &size, NULL) < 0 || size > route->max_body))
        return request_fail(request, MHD_HTTP_CONTENT_TOO_LARGE,
                            "this path takes a body of at most %zu bytes", route->max_body);
    return 0;
}

static unsigned run_handler(struct server *server, struct request *request,
                            const struct route *route) {
    struct timespec deadline;
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    deadline.tv_sec += TURN_WAIT_SECONDS;
    if (sem_clockwait(&server->turns[route->cost], CLOCK_MONOTONIC, &deadline) < 0) {
        request_add_header(request, MHD_HTTP_HEADER_RETRY_AFTER, "5");
        return request_fail(request, MHD_HTTP_TOO_MANY_REQUESTS,
                            "%u requests of this kind are already running; try again shortly",
                            most_at_once[route->cost]);
    }
    unsigned status = route->handle(request);
    sem_post(&server->turns[route->cost]);
    return status;
}

static enum MHD_Result begin(struct server *server, struct exchange *exchange) {
    struct request *request = &exchange->request;
    request->reply = open_memstream(&exchange->reply, &exchange->reply_size);
    if (!request->reply)
        return MHD_NO;
    unsigned status = guard_check(server->guard, request) ?: route_find(request, &exchange->route);
    if (!status)
        status = check_body_size(request, exchange->route);
    return status ? send_reply(exchange, status) : MHD_YES;
}

/* Called once for the headers, once for each piece of the body, and once at the end. */
static enum MHD_Result on_request(void *data, struct MHD_Connection *connection, const char *path,
                                  const char *method, const char *version UNUSED, const char *piece,
                                  size_t *piece_size, void **state) {
    struct server *server = data;
    struct exchange *exchange = *state;
    if (!exchange) {
        *state = exchange = NEW(struct exchange);
        exchange->request = (struct request){&server->site, connection, method, path};
        return begin(server, exchange);
    }

    struct request *request = &exchange->request;
    if (!request->reply || request->body.count + *piece_size > exchange->route->max_body)
        return MHD_NO;
    VECTOR_RESERVE(&request->body, *piece_size + 1);
    if (*piece_size > 0) {
        memcpy(request->body.items + request->body.count, piece, *piece_size);
        request->body.count += *piece_size;
        *piece_size = 0;
        return MHD_YES;
    }
    request->body.items[request->body.count] = '\0';
    return send_reply(exchange, run_handler(server, request, exchange->route));
}

static char *format_url(const union socket_address *address) {
    char host[NI_MAXHOST] = "";
    getnameinfo(&address->any, sizeof(*address), host, sizeof(host), NULL, 0, NI_NUMERICHOST);
    bool v6 = address->any.sa_family == AF_INET6;
    return xasprintf("http://%s%s%s:%u/", v6 ? "[" : "", host, v6 ? "]" : "",
                     ntohs(address->v4.sin_port));
}

/* Returns the socket. The library would open one too, but not say why it cannot. */
static int open_listener(union socket_address *address, struct error *error) {
    CLEANUP(freep) char *url = format_url(address);
    CLEANUP(closep) int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    socklen_t size = sizeof(*address);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        bind(fd, &address->any, size) < 0 || listen(fd, MAX_CONNECTIONS) < 0 ||
        getsockname(fd, &address->any, &size) < 0)
        return error_set(error, negative_errno(),
                         "cannot listen on %s: %m; choose another address with listen under [web]",
                         url);
    return take_fd(&fd);
}

int server_new(const struct config *config, struct server **server, struct error *error) {
    CLEANUP(server_freep) struct server *made = NEW(struct server);
    made->site.config = config;
    made->site.addresses = address_book_new(ADDRESS_BOOK_BYTES);
    made->site.stopping_fd = eventfd(0, EFD_CLOEXEC);
    for (int cost = 0; cost < ROUTE_COST_COUNT; cost++)
        sem_init(&made->turns[cost], 0, most_at_once[cost]);
    int r = guard_new(&config->web, &made->guard, error);
    if (r < 0)
        return r;

    made->site.history = history_new(config->output_dir);
    union socket_address address = config->web.listen;
    int fd = open_listener(&address, error);
    if (fd < 0)
        return fd;
    made->url = format_url(&address);
    const struct MHD_OptionItem options[] = {
        {MHD_OPTION_LISTEN_SOCKET, fd},
        {MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS},
        {MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS},
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, HEADER_BYTES},
        {MHD_OPTION_NOTIFY_COMPLETED, (intptr_t)exchange_free},
        {MHD_OPTION_END},
    };
    made->daemon = MHD_start_daemon(
        MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL,
        on_request, made, MHD_OPTION_ARRAY, options, MHD_OPTION_END);
    if (!made->daemon)
        return error_set(error, -EIO, "cannot start the HTTP server");
    *server = TAKE(made);
    return 0;
}

void server_free(struct server *server) {
    if (!server)
        return;
    (void)eventfd_write(server->site.stopping_fd, 1);
    if (server->daemon)
        MHD_stop_daemon(server->daemon);
    for (int cost = 0; cost < ROUTE_COST_COUNT; cost++)
        sem_destroy(&server->turns[cost]);
    closep(&server->site.stopping_fd);
    address_book_free(server->site.addresses);
    history_free(server->site.history);
    guard_free(server->guard);
    free(server->url);
    free(server);
}

const char *server_url(const struct server *server) {
    return server->url;
}
