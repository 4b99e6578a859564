#include "ctl/commands.h"
#include "ctl/output.h"
#include "ctl/reading.h"
#include "ctl/time_options.h"
#include "explain/explain.h"
#include "explain/report.h"
#include "source/directory.h"

enum {
    FINDINGS_IN_TEXT = 10,
    MOST_FINDINGS = 1000000,
};

/* Without a source, it takes all targets. */
static int find_source(const struct cli *cli, const char *source, char **path) {
    CLEANUP(config_freep) struct config *config = NULL;
    int status = source ? reading_load_config(cli, &(text_list){&source, 1}, &config)
                        : cli_load_config(cli, &config);
    if (status != EXIT_SUCCESS)
        return status;
    const char *output_dir = config ? config->output_dir : NULL;
    struct error error;
    if (!source)
        *path = xstrdup(output_dir);
    else if (source_resolve(output_dir, source, path, &error) < 0)
        return cli_fail("%s", error.text);
    return EXIT_SUCCESS;
}

static int explain(struct explain_request request, struct report_options options, bool as_json) {
    struct progress progress;
    struct observer observer = progress_begin(&progress);
    request.observer = &observer;
    CLEANUP(explanation_clear) struct explanation explanation = {0};
    struct error error;
    int r = explain_run(&request, &explanation, &error);
    progress_end(&progress);
    if (r < 0)
        return cli_fail("%s", error.text);
    if (as_json)
        output_json(stdout, report_to_json(&explanation, options));
    else
        report_write(&explanation, options, stdout);
    return EXIT_SUCCESS;
}

int cmd_explain(struct cli *cli) {
    bool as_json = false;
    const char *limit = NULL;
    const struct cli_option options[] = {
        {"json", 0, NULL, "write JSON", .flag = &as_json},
        {"limit", 'n', "COUNT", "show so many findings, or 0 for all; in text, 10 by default",
         .value = &limit},
        {0},
    };
    struct time_options times;
    cli_parse_tables(cli, (const struct cli_option *[]){options, time_options_init(&times), NULL});
    if (cli->argument_count > 1)
        cli_usage_error(cli, "explain takes one target or folder, or none for all targets");
    struct report_options report = {
        .config_path = cli->config_path, .utc = times.utc, .limit = as_json ? 0 : FINDINGS_IN_TEXT};
    if (limit)
        report.limit = cli_number(cli, "-n", limit, 0, MOST_FINDINGS);
    struct time_range range = time_options_range(cli, times.words, times.utc, "--");
    if (times.exact)
        range = time_range_in_seconds(range);

    const char *source = cli->arguments[0];
    CLEANUP(freep) char *path = NULL;
    return find_source(cli, source, &path)
               ?: explain(
                      (struct explain_request){
                          .name = source ?: path, .path = path, .range = range, .utc = times.utc},
                      report, as_json);
}
