#include "ctl/ask.h"
#include "ctl/commands.h"
#include "util/json_value.h"

int cmd_trigger(struct cli *cli) {
    bool force = false;
    bool wait = false;
    const struct cli_option options[] = {
        {"force", 'f', NULL, "fire it even while it cools down", .flag = &force},
        {"wait", 'w', NULL, "return only when the incident is on disk", .flag = &wait},
        {0},
    };
    cli_parse(cli, options);
    if (cli->argument_count != 1)
        cli_usage_error(cli, "name one trigger; 'stackctl status' lists them");

    json_auto_t *reply = NULL;
    json_t *request = json_pack("{ss so sb sb}", "command", "trigger", "name",
                                json_printable(cli->arguments[0]), "force", force, "wait", wait);
    int status =
        ask_daemon_within(cli, request, CONTROL_TIMEOUT + (wait ? CONFIG_MAX_CAPTURE : 0), &reply);
    if (status == EXIT_SUCCESS)
        puts(json_text_of(reply, "incident"));
    return status;
}
