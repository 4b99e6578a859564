#include "ctl/list_seconds.h"

#include <math.h>
#include <string.h>

#include "config/value.h"
#include "util/clock.h"
#include "util/json_value.h"
#include "util/time_format.h"

#define FULL_BAR "##########"

struct layout {
    bool utc;
    bool with_origin;
    double most_cpu; /* in cores: what a full bar is */
    int cpu_width;
    int state_width;
};

static struct layout lay_out(const struct listing *listing, bool utc) {
    struct layout layout = {utc, catalog_is_mixed(&listing->catalog), 1};
    double widest_cpu = 1;
    double widest_state = 10;
    VECTOR_FOREACH (row, &listing->seconds) {
        double cpu = second_row_threads(row, row->cpu);
        widest_cpu = fmax(widest_cpu, cpu);
        /* One sample in a sliver of a second must not dwarf the other bars. */
        if (row->length >= USEC_PER_SEC / 2)
            layout.most_cpu = fmax(layout.most_cpu, cpu);
        for (int state = 0; state < WAIT_STATE_COUNT; state++)
            widest_state = fmax(widest_state, second_row_threads(row, row->states[state]));
    }
    layout.cpu_width = snprintf(NULL, 0, "%.1f%%", 100 * widest_cpu);
    layout.state_width = snprintf(NULL, 0, "%.2f", widest_state);
    return layout;
}

static void print_notes(const struct second_row *row, const struct layout *layout) {
    const char *before = "  ";
    if (layout->with_origin) {
        printf("%s%s/%s", before, row->window->host, row->window->target);
        before = ", ";
    }
    if (row->is_whole_window) {
        printf("%swhole window", before);
        before = ", ";
    }
    if (!row->has_process)
        printf("%sno process", before);
}

static void print_row(const struct second_row *row, const struct layout *layout) {
    uint64_t step = row->length < USEC_PER_SEC ? USEC_PER_MSEC : USEC_PER_SEC;
    printf("%s  %6s", time_format(row->time.since, layout->utc, "%F %T").text,
           value_format_duration((row->length + step / 2) / step * step).text);
    double cpu = second_row_threads(row, row->cpu);
    if (row->has_cpu)
        printf("  %*.1f%%", layout->cpu_width - 1, 100 * cpu);
    else
        printf("  %*s", layout->cpu_width, "-");
    int bar = (int)strlen(FULL_BAR);
    printf("  %-*.*s", bar, (int)lround(bar * fmin(cpu / layout->most_cpu, 1)), FULL_BAR);
    for (int state = 0; state < WAIT_STATE_COUNT; state++)
        if (row->has_states)
            printf("  %*.2f", layout->state_width, second_row_threads(row, row->states[state]));
        else
            printf("  %*s", layout->state_width, "-");
    print_notes(row, layout);
    putchar('\n');
}

void list_seconds_print(const struct listing *listing, bool utc) {
    static const char *const states[WAIT_STATE_COUNT] = {"SLEEP", "UNINT", "STOP", "RUNQ"};
    struct layout layout = lay_out(listing, utc);
    printf("%-19s  LENGTH  %*s  %*s", "START", layout.cpu_width, "CPU", (int)strlen(FULL_BAR), "");
    for (int state = 0; state < WAIT_STATE_COUNT; state++)
        printf("  %*s", layout.state_width, states[state]);
    putchar('\n');
    VECTOR_FOREACH (row, &listing->seconds)
        print_row(row, &layout);
}

/* Takes `json`. */
static void print_json(const char *before, json_t *json, size_t flags) {
    fputs(before, stdout);
    json_dumpf(json, stdout, flags | JSON_WEIGHT_FLAGS);
    json_decref(json);
}

void list_seconds_print_json(const struct listing *listings, size_t count) {
    fputs("{\"targets\": [", stdout);
    for (const struct listing *listing = listings; listing < listings + count; listing++) {
        print_json(listing == listings ? "{" : ", {", listing_to_json(listing),
                   JSON_INDENT(2) | JSON_EMBED);
        fputs(", \"seconds\": [", stdout);
        VECTOR_FOREACH (row, &listing->seconds)
            print_json(row == listing->seconds.items ? "\n  " : ",\n  ", second_row_to_json(row),
                       0);
        fputs("\n]}", stdout);
    }
    puts("]}");
}
