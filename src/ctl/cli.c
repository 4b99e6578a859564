#include "ctl/cli.h"

#include <getopt.h>
#include <limits.h>
#include <stdarg.h>

#include "config/suggest.h"
#include "config/value.h"
#include "util/text.h"

enum {
    /* getopt_long returns this plus the option's index, which no letter can be taken for. */
    FIRST_LONG_CODE = UCHAR_MAX + 1,
    HELP_COLUMN = 26,
};

typedef VECTOR(const struct cli_option *) option_list;

static void PRINTF(1, 0) say(const char *format, va_list arguments) {
    char message[2048];
    vsnprintf(message, sizeof(message), format, arguments);
    text_make_printable(message);
    fprintf(stderr, "stackctl: %s\n", message);
}

#define SAY(format)                                                                                \
    do {                                                                                           \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        say(format, arguments);                                                                    \
        va_end(arguments);                                                                         \
    } while (0)

void cli_note(const char *format, ...) {
    SAY(format);
}

int cli_fail(const char *format, ...) {
    SAY(format);
    return EXIT_FAILURE;
}

void cli_usage_error(const struct cli *cli, const char *format, ...) {
    SAY(format);
    fprintf(stderr, "Try 'stackctl %s%s--help'.\n", cli->command ? cli->command->name : "",
            cli->command ? " " : "");
    /* Nothing is buffered yet, and a leak checker would object to what callers still hold. */
    _exit(EXIT_USAGE);
}

static _Noreturn void show_help(const struct cli *cli, const struct cli_option *const *tables) {
    printf("Usage: stackctl %s [OPTION...] %s\n\n%s.\n", cli->command->name, cli->command->operands,
           cli->command->summary);
    for (; *tables; tables++) {
        if ((*tables)->name)
            putchar('\n');
        for (const struct cli_option *option = *tables; option->name; option++) {
            int width = option->letter ? printf("  -%c, ", option->letter) : printf("      ");
            width +=
                printf("--%s %s", option->name, option->placeholder ? option->placeholder : "");
            printf("%*s%s\n", width < HELP_COLUMN ? HELP_COLUMN - width : 1, "", option->help);
        }
    }
    puts("\nstackctl(1) has details and examples.");
    _exit(fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE);
}

static const struct cli_option *find_option(const option_list *options, int code) {
    for (size_t i = 0; i < options->count && code != 0; i++)
        if (code == options->items[i]->letter || (size_t)code == FIRST_LONG_CODE + i)
            return options->items[i];
    return NULL;
}

static _Noreturn void reject(const struct cli *cli, const option_list *options, int code,
                             const char *word) {
    const struct cli_option *option = find_option(options, optopt);
    if (option && code == ':')
        cli_usage_error(cli, "%s needs a value: %s", word, option->placeholder);
    if (option)
        cli_usage_error(cli, "--%s takes no value", option->name);
    if (optopt)
        cli_usage_error(cli, "%s has no option -%c", cli->command->name, optopt);

    char name[64];
    snprintf(name, sizeof(name), "%.*s", (int)strcspn(word, "="), word);
    struct suggestion suggestion = {.word = name + strspn(name, "-")};
    VECTOR_FOREACH (candidate, options)
        suggestion_offer(&suggestion, (*candidate)->name);
    if (suggestion.nearest)
        cli_usage_error(cli, "%s has no option %s; did you mean --%s?", cli->command->name, name,
                        suggestion.nearest);
    cli_usage_error(cli, "%s has no option %s", cli->command->name, name);
}

static void parse_options(struct cli *cli, const option_list *options) {
    CLEANUP(freep) struct option *longs = xcalloc(options->count + 1, sizeof(*longs));
    CLEANUP(freep) char *letters = xcalloc(options->count + 1, 2);
    char *end = stpcpy(letters, ":");
    for (size_t i = 0; i < options->count; i++) {
        const struct cli_option *option = options->items[i];
        longs[i] = (struct option){option->name, option->flag ? no_argument : required_argument,
                                   NULL, FIRST_LONG_CODE + (int)i};
        if (option->letter)
            *end++ = option->letter;
        if (option->letter && !option->flag)
            *end++ = ':';
    }

    /* The command's name stands where getopt expects the program's. */
    char **words = cli->arguments - 1;
    int code;
    optind = 0;
    while ((code = getopt_long((int)cli->argument_count + 1, words, letters, longs, NULL)) != -1) {
        const struct cli_option *option = find_option(options, code);
        if (!option)
            reject(cli, options, code, words[optind - 1]);
        if (option->flag)
            *option->flag = true;
        else if (option->value)
            *option->value = optarg;
        else
            VECTOR_PUSH(option->values, optarg);
    }
    cli->argument_count -= (size_t)optind - 1;
    cli->arguments = words + optind;
}

void cli_parse_tables(struct cli *cli, const struct cli_option *const *tables) {
    bool help = false;
    const struct cli_option common[] = {
        {"config", 'c', "FILE", "read FILE, not " CONFIG_DEFAULT_PATH, .value = &cli->config_path},
        {"help", 'h', NULL, "show this help", .flag = &help},
        {0},
    };
    VECTOR(const struct cli_option *) all = {0};
    for (; *tables; tables++)
        VECTOR_PUSH(&all, *tables);
    VECTOR_PUSH(&all, common);
    option_list options = {0};
    VECTOR_FOREACH (table, &all)
        for (const struct cli_option *option = *table; option->name; option++)
            VECTOR_PUSH(&options, option);
    VECTOR_PUSH(&all, NULL);

    parse_options(cli, &options);
    if (help)
        show_help(cli, all.items);
    VECTOR_CLEAR(&options);
    VECTOR_CLEAR(&all);
}

void cli_parse(struct cli *cli, const struct cli_option *options) {
    cli_parse_tables(cli, (const struct cli_option *[]){options, NULL});
}

void cli_parse_no_operands(struct cli *cli, const struct cli_option *options) {
    cli_parse(cli, options);
    if (cli->argument_count > 0)
        cli_usage_error(cli, "%s takes no arguments", cli->command->name);
}

unsigned cli_number(const struct cli *cli, const char *option, const char *text, unsigned least,
                    unsigned most) {
    /* Scripts that compute a whole number may spell it 1e3 or 10.0. */
    char *end;
    double number = strtod(text, &end);
    if (end == text || *end || !(number >= least && number <= most) || number != (unsigned)number)
        cli_usage_error(cli, "%s takes a number from %u to %u with no fraction, not \"%s\"", option,
                        least, most, text);
    return (unsigned)number;
}

uint64_t cli_duration(const struct cli *cli, const char *option, const char *text) {
    struct error error;
    uint64_t duration = 0;
    if (value_parse_duration(text, &duration, &error) < 0)
        cli_usage_error(cli, "%s: %s", option, error.text);
    return duration;
}

const char *cli_config_path(const struct cli *cli) {
    return cli->config_path ?: CONFIG_DEFAULT_PATH;
}

int cli_load_config(const struct cli *cli, struct config **config) {
    if (!cli->config_path && access(CONFIG_DEFAULT_PATH, F_OK) < 0 && errno == ENOENT) {
        *config = config_new();
        return EXIT_SUCCESS;
    }
    struct error error;
    if (config_load(cli_config_path(cli), config, &error) >= 0)
        return EXIT_SUCCESS;
    cli_note("%s", error.text);
    return EXIT_BAD_CONFIG;
}
