#include <systemd/sd-daemon.h>

#include "ctl/commands.h"
#include "push/pusher.h"
#include "push/stop.h"
#include "util/log.h"

#ifdef HAVE_CURL
static int push(const struct config *config, bool once) {
    stop_catch_signals();
    CLEANUP(pusher_freep) struct pusher *pusher = NULL;
    struct error error;
    int r = pusher_new(config, &pusher, &error);
    if (r < 0) {
        cli_fail("%s", error.text);
        return r == -EINVAL ? EXIT_BAD_CONFIG : EXIT_FAILURE;
    }
    if (once)
        return pusher_drain(pusher) ? EXIT_SUCCESS : EXIT_FAILURE;
    log_info("pushing %s to %s", config->output_dir, config->push.url);
    sd_notify(false, "READY=1");
    pusher_follow(pusher);
    return EXIT_SUCCESS;
}
#else
static int push(const struct config *config UNUSED, bool once UNUSED) {
    return cli_fail("this stackctl was built without libcurl or protobuf-c; install both and "
                    "build again");
}
#endif

int cmd_push(struct cli *cli) {
    bool once = false;
    const struct cli_option options[] = {
        {"once", 0, NULL, "send what is waiting, and exit", .flag = &once},
        {0},
    };
    cli_parse(cli, options);
    if (cli->argument_count > 0)
        cli_usage_error(cli, "push sends every target to the url under [push], and takes no \"%s\"",
                        cli->arguments[0]);
    CLEANUP(config_freep) struct config *config = NULL;
    int status = cli_load_config(cli, &config);
    return status == EXIT_SUCCESS ? push(config, once) : status;
}
