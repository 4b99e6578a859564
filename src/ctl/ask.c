#include "ctl/ask.h"

int ask_daemon(const struct cli *cli, json_t *request, json_t **reply) {
    return ask_daemon_within(cli, request, CONTROL_TIMEOUT, reply);
}

int ask_daemon_within(const struct cli *cli, json_t *request, uint64_t timeout, json_t **reply) {
    /* The daemon goes on with its old config when the file is broken, and is still to be reached.
     */
    CLEANUP(freep) char *path = config_find_socket(cli_config_path(cli));
    if (cli->config_path && access(cli->config_path, R_OK) < 0) {
        json_decref(request);
        cli_fail("cannot read %s: %m", cli->config_path);
        return EXIT_BAD_CONFIG;
    }

    struct error error;
    json_auto_t *answer = NULL;
    if (control_call(path, request, timeout, &answer, &error) < 0)
        return cli_fail("%s", error.text);
    if (reply)
        *reply = TAKE(answer);
    return EXIT_SUCCESS;
}
