#include <math.h>

#include "analysis/top.h"
#include "ctl/commands.h"
#include "ctl/grid.h"
#include "ctl/output.h"
#include "ctl/reading.h"
#include "util/text.h"

enum {
    DEFAULT_ROWS = 25,
    MOST_ROWS = 1000000000,
};

/* "12.00 s (1,188 samples)", "3.50 MiB" or "187 threads". */
static void print_amount(struct unit unit, double weight, FILE *stream) {
    bool is_counted =
        unit.kind == UNIT_SAMPLES || unit.kind == UNIT_THREADS || unit.kind == UNIT_EVENTS;
    fputs(unit_format(unit, weight).text, stream);
    if (is_counted && unit.usec_per_weight > 0)
        fprintf(stream, " (%s %s)", unit_format(unit_of(unit.kind), round(weight)).text,
                unit_name(unit.kind));
    else if (is_counted)
        fprintf(stream, " %s", unit_name(unit.kind));
}

static void print_heading(const struct top *top, const struct selection *selection, FILE *stream) {
    fprintf(stream, "%s\n", selection->title);
    if (*selection->description)
        fprintf(stream, "%s\n", selection->description);
    if (selection->base)
        fprintf(stream, "Baseline: %s\n", selection->base_description);
    fputs("Total: ", stream);
    print_amount(selection->unit, top->total, stream);
    if (selection->base) {
        fputs(", against ", stream);
        print_amount(selection->unit, top->base_total, stream);
        if (top->base_total > 0)
            fprintf(stream, ": %+.1f%%",
                    round(1000 * (top->total / top->base_total - 1)) / 10 + 0.0);
    }
    fputs("\n\n", stream);
}

static void add_shares(struct grid *grid, const struct top *top, struct unit unit, size_t count) {
    grid->alignment = "rrrrrl";
    grid_add_titles(grid, "flat|flat%|sum%|cum|cum%|function");
    double sum = 0;
    for (const struct top_row *row = top->rows.items; count-- > 0; row++) {
        sum += row->now.flat;
        grid_add(grid, "%s", unit_format(unit, row->now.flat).text);
        grid_add(grid, "%.2f%%", 100 * row->now.flat / top->total);
        grid_add(grid, "%.2f%%", 100 * sum / top->total);
        grid_add(grid, "%s", unit_format(unit, row->now.cum).text);
        grid_add(grid, "%.2f%%", 100 * row->now.cum / top->total);
        grid_add(grid, "%s", row->name);
    }
}

/* Percentages are of the baseline's total, so the flat ones add up to the change in the total. */
static void add_change(struct grid *grid, struct unit unit, double now, double base, double total) {
    double change = fabs(now - base) > now * 1e-12 ? now - base : 0;
    grid_add(grid, "%s%s", change > 0 ? "+" : "", unit_format(unit, change).text);
    grid_add(grid, "%s%.2f%%", change > 0 ? "+" : "", 100 * change / total);
    grid_add(grid, "%s", unit_format(unit, now).text);
}

static void add_changes(struct grid *grid, const struct top *top, struct unit unit, size_t count) {
    grid->alignment = "rrrrrrl";
    grid_add_titles(grid, "flat +/-|flat%|flat now|cum +/-|cum%|cum now|function");
    double total = top->base_total > 0 ? top->base_total : top->total;
    for (const struct top_row *row = top->rows.items; count-- > 0; row++) {
        add_change(grid, unit, row->now.flat, row->base.flat, total);
        add_change(grid, unit, row->now.cum, row->base.cum, total);
        grid_add(grid, "%s%s", row->name,
                 row->now.cum == 0    ? "  (gone)"
                 : row->base.cum == 0 ? "  (new)"
                                      : "");
    }
}

static void print_table(const struct top *top, const struct selection *selection, size_t limit,
                        FILE *stream) {
    size_t count = limit < top->rows.count ? limit : top->rows.count;
    CLEANUP(grid_clear) struct grid grid = {0};
    (selection->base ? add_changes : add_shares)(&grid, top, selection->unit, count);
    print_heading(top, selection, stream);
    grid_print(&grid, stream);
    if (count < top->rows.count)
        fprintf(stream, "\n%zu of %zu functions; -n 0 shows all.\n", count, top->rows.count);
}

int cmd_top(struct cli *cli) {
    const char *rows = NULL;
    bool by_cum = false;
    bool as_json = false;
    const struct cli_option options[] = {
        {"rows", 'n', "COUNT", "show COUNT functions, not 25; 0 shows all", .value = &rows},
        {"cum", 0, NULL, "sort by cumulative weight", .flag = &by_cum},
        {"json", 0, NULL, "write JSON, with all functions unless -n is given", .flag = &as_json},
        {0},
    };
    CLEANUP(reading_clear) struct reading reading = {0};
    reading_parse(&reading, cli, options);
    as_json =
        as_json ||
        text_equal(reading_format(&reading, (const char *[]){".txt", ".json", NULL}), ".json");
    size_t limit = rows ? cli_number(cli, "-n", rows, 0, MOST_ROWS) : as_json ? 0 : DEFAULT_ROWS;
    int status = reading_run(&reading);
    if (status != EXIT_SUCCESS)
        return status;

    CLEANUP(output_discard) struct output output = {0};
    struct error error;
    if (output_open(&output, reading.output_path, &error) < 0)
        return cli_fail("%s", error.text);
    CLEANUP(top_clear) struct top top;
    top_compute(&top, reading.selection, by_cum);
    if (as_json)
        output_json(output.stream, top_to_json(&top, reading.selection, limit ? limit : SIZE_MAX));
    else
        print_table(&top, reading.selection, limit ? limit : SIZE_MAX, output.stream);
    return output_commit(&output, &error) < 0 ? cli_fail("%s", error.text) : EXIT_SUCCESS;
}
