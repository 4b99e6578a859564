/* For the commands that talk to the daemon. */
#pragma once

#include "control/client.h"
#include "ctl/cli.h"

/* Takes `request`. Prints why it failed, and returns an exit code. `reply` may be NULL. */
int ask_daemon(const struct cli *cli, json_t *request, json_t **reply);
int ask_daemon_within(const struct cli *cli, json_t *request, uint64_t timeout, json_t **reply);
