#include "analysis/top.h"

#include <math.h>
#include <string.h>

#include "util/compare.h"
#include "util/json_value.h"

#define NO_FUNCTION "[no stack]"

static struct top_row *row_for(struct top *top, const char *name) {
    uint32_t index = profile_frame(top->names, name, strlen(name));
    if (index == top->rows.count)
        VECTOR_PUSH(&top->rows, (struct top_row){0});
    return &top->rows.items[index];
}

static void add_profile(struct top *top, const struct selection *selection, bool is_base) {
    const struct profile *profile = is_base ? selection->base : selection->profile;
    /* One more than there are frames, for stacks that have only a process and a thread. */
    size_t count = profile_frame_count(profile);
    CLEANUP(freep) struct top_weights *weights = xcalloc(count + 1, sizeof(*weights));
    CLEANUP(freep) size_t *last_stack = xcalloc(count, sizeof(*last_stack));
    for (size_t i = 0; i < profile_stack_count(profile); i++) {
        struct profile_stack stack = profile_stack(profile, i);
        size_t owners = selection_owner_depth(selection, profile, stack);
        weights[owners < stack.depth ? stack.frames[stack.depth - 1] : count].flat += stack.weight;
        for (size_t level = owners; level < stack.depth; level++) {
            uint32_t frame = stack.frames[level];
            if (last_stack[frame] != i + 1)
                weights[frame].cum += stack.weight;
            last_stack[frame] = i + 1;
        }
    }
    weights[count].cum = weights[count].flat;

    for (uint32_t frame = 0; frame <= count; frame++) {
        if (weights[frame].cum == 0)
            continue;
        struct top_row *row =
            row_for(top, frame < count ? profile_frame_name(profile, frame) : NO_FUNCTION);
        struct top_weights *sum = is_base ? &row->base : &row->now;
        sum->flat += weights[frame].flat;
        sum->cum += weights[frame].cum;
    }
}

static int compare_sizes(double a, double b) {
    return COMPARE(fabs(b), fabs(a));
}

static int compare_rows(const void *left, const void *right, void *by_cum) {
    const struct top_row *a = left;
    const struct top_row *b = right;
    int flat = compare_sizes(a->now.flat - a->base.flat, b->now.flat - b->base.flat);
    int cum = compare_sizes(a->now.cum - a->base.cum, b->now.cum - b->base.cum);
    int order = (*(bool *)by_cum && cum) || !flat ? cum : flat;
    return order ? order : strcmp(a->name, b->name);
}

void top_compute(struct top *top, const struct selection *selection, bool by_cum) {
    *top = (struct top){.total = profile_total(selection->profile), .names = profile_new()};
    add_profile(top, selection, false);
    if (selection->base) {
        top->base_total = profile_total(selection->base);
        add_profile(top, selection, true);
    }
    for (uint32_t i = 0; i < top->rows.count; i++)
        top->rows.items[i].name = profile_frame_name(top->names, i);
    if (top->rows.count > 0)
        qsort_r(top->rows.items, top->rows.count, sizeof(struct top_row), compare_rows, &by_cum);
}

void top_clear(struct top *top) {
    VECTOR_CLEAR(&top->rows);
    profile_free(TAKE(top->names));
}

static json_t *row_to_json(const struct top_row *row, double sum, double total, bool compares) {
    json_t *object =
        json_pack("{ss so so so so so}", "name", row->name, "flat", json_weight(row->now.flat),
                  "flat_percent", json_weight(100 * row->now.flat / total), "sum_percent",
                  json_weight(100 * sum / total), "cum", json_weight(row->now.cum), "cum_percent",
                  json_weight(100 * row->now.cum / total));
    if (compares)
        json_object_update_new(object,
                               json_pack("{so so so so}", "base_flat", json_weight(row->base.flat),
                                         "base_cum", json_weight(row->base.cum), "flat_change",
                                         json_weight(row->now.flat - row->base.flat), "cum_change",
                                         json_weight(row->now.cum - row->base.cum)));
    return object;
}

json_t *top_to_json(const struct top *top, const struct selection *selection, size_t limit) {
    json_t *rows = json_array();
    double sum = 0;
    for (size_t i = 0; i < top->rows.count && i < limit; i++) {
        sum += top->rows.items[i].now.flat;
        json_array_append_new(rows,
                              row_to_json(&top->rows.items[i], sum, top->total, selection->base));
    }

    double per_weight = selection->unit.usec_per_weight;
    json_t *object = json_pack(
        "{ss ss ss? ss so so so sI so}", "title", selection->title, "description",
        selection->description, "type", selection->type, "unit", unit_name(selection->unit.kind),
        "microseconds_per_unit", per_weight > 0 ? json_weight(per_weight) : json_null(), "start",
        json_time(selection->found.since), "end", json_time(selection->found.until), "windows",
        (json_int_t)selection->window_count, "total", json_weight(top->total));
    if (selection->base)
        json_object_update_new(object,
                               json_pack("{ss so}", "base_description", selection->base_description,
                                         "base_total", json_weight(top->base_total)));
    json_object_set_new(object, "function_count", json_integer((json_int_t)top->rows.count));
    json_object_set_new(object, "functions", rows);
    return object;
}
