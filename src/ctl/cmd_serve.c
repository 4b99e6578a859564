#include <signal.h>
#include <systemd/sd-daemon.h>

#include "ctl/commands.h"
#include "util/log.h"
#include "web/server.h"

#ifdef HAVE_MICROHTTPD
static int serve(const struct config *config) {
    /* Blocked before any thread starts, so that only sigwait sees them. */
    sigset_t endings;
    sigemptyset(&endings);
    sigaddset(&endings, SIGINT);
    sigaddset(&endings, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &endings, NULL);
    signal(SIGPIPE, SIG_IGN);

    CLEANUP(server_freep) struct server *server = NULL;
    struct error error;
    int r = server_new(config, &server, &error);
    if (r < 0) {
        cli_fail("%s", error.text);
        return r == -EINVAL ? EXIT_BAD_CONFIG : EXIT_FAILURE;
    }
    log_info("serving %s at %s", config->output_dir, server_url(server));
    sd_notify(false, "READY=1");
    int received;
    sigwait(&endings, &received);
    return EXIT_SUCCESS;
}
#else
static int serve(const struct config *config UNUSED) {
    return cli_fail("this stackctl was built without libmicrohttpd; install it and build again");
}
#endif

int cmd_serve(struct cli *cli) {
    const char *listen = NULL;
    const struct cli_option options[] = {
        {"listen", 0, "ADDRESS:PORT", "in place of listen under [web]", .value = &listen},
        {0},
    };
    cli_parse(cli, options);
    if (cli->argument_count > 0)
        cli_usage_error(cli, "serve shows every target, and takes no \"%s\"", cli->arguments[0]);
    union socket_address address;
    struct error error;
    if (listen && socket_address_parse(listen, &address, &error) < 0)
        cli_usage_error(cli, "--listen: %s", error.text);

    CLEANUP(config_freep) struct config *config = NULL;
    int status = cli_load_config(cli, &config);
    if (status != EXIT_SUCCESS)
        return status;
    if (listen)
        config->web.listen = address;
    return serve(config);
}
