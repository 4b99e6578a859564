/* The part that all commands that read a SOURCE share:
 *
 *     CLEANUP(reading_clear) struct reading reading = {0};
 *     reading_parse(&reading, cli, own_options);
 *     ...check own options and reading.output_path...
 *     int status = reading_run(&reading);
 *     if (status != EXIT_SUCCESS)
 *         return status;
 *     ...write reading.selection through ctl/output.h... */
#pragma once

#include "ctl/cli.h"
#include "ctl/progress.h"

struct reading {
    const char *output_path; /* from -o; NULL for standard output */
    struct query query;
    struct selection *selection;

    struct cli *cli;
    struct config *config;
    struct progress progress;
};

/* Parses the shared options, the command's own, and the sources. Exits as cli_parse does. */
void reading_parse(struct reading *reading, struct cli *cli, const struct cli_option *options);
/* Which of `extensions` (".svg", ended by NULL) the output's name has: the first if it has none.
 * Exits if it has another. */
const char *reading_format(const struct reading *reading, const char *const *extensions);
/* Runs the query, and prints its progress, warnings and errors. Returns an exit code. */
int reading_run(struct reading *reading);
void reading_clear(struct reading *reading);

/* Where the targets are, if any of `sources` could be one; else `*config` stays NULL. Files can be
 * read even if the default configuration cannot. Returns an exit code. */
int reading_load_config(const struct cli *cli, const text_list *sources, struct config **config);
