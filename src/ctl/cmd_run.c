/* stackctl run: becomes a program, with the heap library preloaded. */
#include <string.h>

#include "ctl/commands.h"
#include "kind/heap/heap_library.h"

int cmd_run(struct cli *cli) {
    bool heap = false;
    const struct cli_option options[] = {
        {"heap", 0, NULL, "preload the heap library; this is the default", .flag = &heap},
        {0},
    };
    cli_parse(cli, options);
    if (cli->argument_count == 0)
        cli_usage_error(cli, "give a command, as in: stackctl run --heap -- ./server --port 80");

    struct error error;
    if (heap_library_preload(&error) < 0)
        return cli_fail("%s", error.text);
    execvp(cli->arguments[0], cli->arguments);
    return cli_fail("cannot run %s: %s", cli->arguments[0], strerror(errno));
}
