/* What every stackctl command is given, and how it parses options and reports failure.
 *
 * A command is a file cmd_NAME.c with one function, declared in commands.h and listed in the table
 * in main.c. It returns the exit code. */
#pragma once

#include <stdbool.h>

#include "config/config.h"
#include "source/query.h"

struct cli;

struct cli_command {
    const char *name;
    const char *operands; /* for the usage line: "SOURCE..." */
    const char *summary;
    int (*run)(struct cli *cli);
};

struct cli {
    const struct cli_command *command;
    const char *config_path; /* from -c, or NULL */
    /* What follows the command's name. Parsing leaves only the operands; a NULL ends them. */
    char **arguments;
    size_t argument_count;
};

/* One of `flag`, `value` and `values` says where the option goes. A zeroed row ends a table. */
struct cli_option {
    const char *name;
    char letter;             /* or 0 */
    const char *placeholder; /* "FILE", or NULL for a flag */
    const char *help;
    bool *flag;
    const char **value;
    text_list *values; /* for an option that may be repeated */
};

/* Exits after --help, and on wrong usage. */
void cli_parse(struct cli *cli, const struct cli_option *options);
/* The same with several tables; a NULL ends them. */
void cli_parse_tables(struct cli *cli, const struct cli_option *const *tables);
/* The same for a command that has no operands. `options` may be NULL. */
void cli_parse_no_operands(struct cli *cli, const struct cli_option *options);
/* The value of an option that is a whole number. Exits unless it lies within the bounds. */
unsigned cli_number(const struct cli *cli, const char *option, const char *text, unsigned least,
                    unsigned most);
uint64_t cli_duration(const struct cli *cli, const char *option, const char *text);

/* The file from -c, or else the default one. */
const char *cli_config_path(const struct cli *cli);
/* Reads the file from -c, or the default one; if that does not exist, gives the defaults. Prints
 * why it failed, and returns an exit code. */
int cli_load_config(const struct cli *cli, struct config **config);

/* Each prints one message to stderr. cli_fail returns EXIT_FAILURE. */
_Noreturn void cli_usage_error(const struct cli *cli, const char *format, ...) PRINTF(2, 3);
int cli_fail(const char *format, ...) PRINTF(1, 2);
void cli_note(const char *format, ...) PRINTF(1, 2);
