#include <math.h>

#include "config/value.h"
#include "ctl/commands.h"
#include "ctl/grid.h"
#include "ctl/list_seconds.h"
#include "ctl/output.h"
#include "ctl/reading.h"
#include "ctl/time_options.h"
#include "source/cut_notes.h"
#include "source/directory.h"
#include "source/listing.h"
#include "util/clock.h"
#include "util/text.h"

enum {
    BAR_WIDTH = 10
};

struct lister {
    struct time_range range;
    bool utc;
    bool exact;
    bool detailed;
    struct progress progress;
    struct observer observer;
    struct config *config;
    VECTOR(struct listing) listings;
};

static void lister_clear(struct lister *lister) {
    VECTOR_FOREACH (listing, &lister->listings)
        listing_clear(listing);
    VECTOR_CLEAR(&lister->listings);
    config_free(lister->config);
}

static int add_listing(struct lister *lister, const char *name, const char *path,
                       struct error *error) {
    VECTOR_RESERVE(&lister->listings, 1);
    struct listing *listing = &lister->listings.items[lister->listings.count++];
    int r = listing_load(listing, name, path, lister->range, lister->detailed, &lister->observer,
                         error);
    if (r >= 0 && lister->exact)
        listing_load_seconds(listing);
    else if (r >= 0)
        hint_at_exact(&listing->catalog, name, PROFILE_TYPE(TYPE_WALL), lister->utc);
    return r;
}

static int add_target(struct lister *lister, const char *name, struct error *error) {
    CLEANUP(freep) char *path = xasprintf("%s/%s", lister->config->output_dir, name);
    return add_listing(lister, name, path, error);
}

/* Those in the configuration, then those that only left windows behind. */
static int add_all_targets(struct lister *lister, struct error *error) {
    CLEANUP(directory_clear) struct directory folder = {0};
    int r = directory_scan(lister->config->output_dir, &folder, error);
    if (r == -ENOENT)
        r = 0;
    for (size_t i = 0; i < lister->config->targets.count && r >= 0; i++)
        r = add_target(lister, lister->config->targets.items[i].name, error);
    VECTOR_FOREACH (name, &folder.subfolders)
        if (r >= 0 && config_name_is_valid(*name) && !config_find_target(lister->config, *name))
            r = add_target(lister, *name, error);
    return r;
}

static int add_source(struct lister *lister, const char *source, struct error *error) {
    CLEANUP(freep) char *path = NULL;
    int r =
        source_resolve(lister->config ? lister->config->output_dir : NULL, source, &path, error);
    if (r >= 0)
        r = add_listing(lister, source, path, error);
    if (r < 0)
        return r;
    const struct listing *listing = &lister->listings.items[0];
    if (listing->window_count == 0 && listing->incidents.count == 0)
        return catalog_explain_empty(&listing->catalog, source, lister->utc, error);
    return 0;
}

static void print_targets(const struct lister *lister) {
    CLEANUP(grid_clear) struct grid grid = {"lrlr"};
    grid_add_titles(&grid, "TARGET|WINDOWS|TIME|INCIDENTS");
    VECTOR_FOREACH (listing, &lister->listings) {
        grid_add(&grid, "%s", listing->name);
        grid_add(&grid, "%zu", listing->window_count);
        grid_add(&grid, "%s",
                 listing->window_count ? time_range_format(listing->found, lister->utc).text
                                       : "none yet");
        grid_add(&grid, "%zu", listing->incidents.count);
    }
    grid_print(&grid, stdout);
    puts("\n'stackctl list TARGET --last 1h' shows each window.");
}

static void add_notes(struct grid *grid, const struct window_info *window, bool with_origin) {
    double lost = 0;
    double truncated = 0;
    for (const struct listed_profile *part = window->parts; part < window->parts + TYPE_COUNT;
         part++) {
        lost = fmax(lost, 100 * part->lost / fmax(part->total, 1));
        truncated = fmax(truncated, 100 * part->truncated / fmax(part->total, 1));
    }
    CLEANUP(freep) char *origin = xasprintf(", %s/%s", window->host, window->target);
    CLEANUP(freep) char *lost_note = xasprintf(", %.0f%% lost", lost);
    CLEANUP(freep) char *truncated_note = xasprintf(", %.0f%% truncated", truncated);
    CLEANUP(freep)
    char *notes =
        xasprintf("%s%s%s%s%s", with_origin ? origin : "", window->partial ? ", partial" : "",
                  window->process_count ? "" : ", no process", lost >= 1 ? lost_note : "",
                  truncated >= 1 ? truncated_note : "");
    grid_add(grid, "%s", *notes ? notes + strlen(", ") : "");
}

static void add_window(struct grid *grid, const struct window_info *window, double most_cpu,
                       bool utc) {
    uint64_t length = window->time.until - window->time.since;
    uint64_t step = length < USEC_PER_SEC ? USEC_PER_MSEC : USEC_PER_SEC;
    grid_add(grid, "%s", time_format(window->time.since, utc, "%F %T").text);
    grid_add(grid, "%s", value_format_duration((length + step / 2) / step * step).text);
    if (window->parts[TYPE_CPU].path)
        grid_add(grid, "%.1f%%", window_info_cpu_percent(window));
    else
        grid_add(grid, "-");
    grid_add(grid, "%.*s", (int)lround(BAR_WIDTH * window_info_cpu_percent(window) / most_cpu),
             "##########");
    for (int state = 0; state < WAIT_STATE_COUNT; state++)
        if (window->has_states)
            grid_add(grid, "%.2f", window_info_average_threads(window, window->states[state]));
        else
            grid_add(grid, "-");
    grid_add(grid, "%s",
             window->rss_bytes > 0 ? unit_format(unit_of(UNIT_BYTES), window->rss_bytes).text
                                   : "-");
}

static void print_windows(const struct listing *listing, bool utc) {
    double most_cpu = 100;
    VECTOR_FOREACH (window, &listing->catalog.windows)
        most_cpu = fmax(most_cpu, window_info_cpu_percent(window));
    bool mixed = catalog_is_mixed(&listing->catalog);
    CLEANUP(grid_clear) struct grid grid = {"lrrlrrrrrl"};
    grid_add_titles(&grid, "START|LENGTH|CPU||SLEEP|UNINT|STOP|RUNQ|RSS|");
    VECTOR_FOREACH (window, &listing->catalog.windows) {
        add_window(&grid, window, most_cpu, utc);
        add_notes(&grid, window, mixed);
    }
    grid_print(&grid, stdout);
}

static void print_incidents(const struct listing *listing, bool utc) {
    CLEANUP(grid_clear) struct grid grid = {"ll"};
    grid_add_titles(&grid, "INCIDENT|SOURCE");
    VECTOR_FOREACH (incident, &listing->incidents) {
        grid_add(&grid, "%s",
                 incident->start ? time_format(incident->start, utc, "%F %T").text : "-");
        grid_add(&grid, "%s/" WINDOW_INCIDENTS_FOLDER "/%s", listing->path, incident->name);
    }
    grid_print(&grid, stdout);
}

static void print_listing(struct listing *listing, bool exact, bool utc) {
    text_make_printable(listing->name);
    if (listing->window_count > 0) {
        printf("%s: %zu window%s, %s\n\n", listing->name, listing->window_count,
               listing->window_count == 1 ? "" : "s", time_range_format(listing->found, utc).text);
        (exact ? list_seconds_print : print_windows)(listing, utc);
    } else {
        struct error reason;
        catalog_explain_empty(&listing->catalog, listing->name, utc, &reason);
        puts(reason.text);
    }
    if (listing->incidents.count > 0) {
        putchar('\n');
        print_incidents(listing, utc);
    }
}

static void print_details(const struct lister *lister) {
    size_t windows = 0;
    VECTOR_FOREACH (listing, &lister->listings) {
        if (listing > lister->listings.items)
            putchar('\n');
        print_listing(listing, lister->exact, lister->utc);
        windows += listing->window_count;
    }
    if (windows > 0)
        puts("\n100% CPU is one core. SLEEP, UNINT(erruptible), STOP and RUNQ count waiting "
             "threads.");
}

static void print_json(const struct lister *lister) {
    json_t *targets = json_array();
    VECTOR_FOREACH (listing, &lister->listings)
        json_array_append_new(targets, listing_to_json(listing));
    output_json(stdout, json_pack("{so}", "targets", targets));
}

int cmd_list(struct cli *cli) {
    bool as_json = false;
    const struct cli_option options[] = {
        {"json", 0, NULL, "write JSON", .flag = &as_json},
        {0},
    };
    struct time_options times;
    cli_parse_tables(cli, (const struct cli_option *[]){options, time_options_init(&times), NULL});
    if (cli->argument_count > 1)
        cli_usage_error(cli, "list takes one target or folder, or none for all targets");

    const char *source = cli->arguments[0];
    CLEANUP(lister_clear)
    struct lister lister = {time_options_range(cli, times.words, times.utc, "--"), times.utc,
                            times.exact};
    if (lister.exact)
        lister.range = time_range_in_seconds(lister.range);
    lister.detailed = source || lister.exact || time_range_is_set(lister.range);
    lister.observer = progress_begin(&lister.progress);
    int status = source ? reading_load_config(cli, &(text_list){&source, 1}, &lister.config)
                        : cli_load_config(cli, &lister.config);
    if (status != EXIT_SUCCESS)
        return status;

    struct error error;
    if ((source ? add_source(&lister, source, &error) : add_all_targets(&lister, &error)) < 0)
        return cli_fail("%s", error.text);
    if (as_json && lister.exact)
        list_seconds_print_json(lister.listings.items, lister.listings.count);
    else if (as_json)
        print_json(&lister);
    else if (lister.listings.count == 0)
        cli_note("there are no targets, and no windows in %s; add a [target] to %s, as "
                 "stackd.conf(5) shows",
                 lister.config->output_dir, cli_config_path(cli));
    else if (lister.detailed)
        print_details(&lister);
    else
        print_targets(&lister);
    return EXIT_SUCCESS;
}
