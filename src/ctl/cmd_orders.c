/* The commands that only tell the daemon to do something. */
#include "ctl/ask.h"
#include "ctl/commands.h"

static int order(struct cli *cli) {
    cli_parse_no_operands(cli, NULL);
    return ask_daemon(cli, json_pack("{ss}", "command", cli->command->name), NULL);
}

int cmd_flush(struct cli *cli) {
    return order(cli);
}

int cmd_reload(struct cli *cli) {
    return order(cli);
}
