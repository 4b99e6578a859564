#include "profiler/recording.h"

#include <string.h>

#include "util/clock.h"
#include "util/json_value.h"

/* All that the pool needs to make the window. */
struct closing {
    struct recording *recording;
    struct window *window;
    unsigned kinds;
    member_list members;
    void (*then)(void *data);
    void *data;
};

void recording_free(struct recording *recording) {
    if (recording)
        window_part_free(recording->part);
    free(recording);
}

void recording_open(struct recording *recording, struct instant now, const struct roster *roster) {
    recording->is_open = true;
    recording->start = now;
    recording->omitted_start = roster->omitted;
}

void recording_add(struct recording *recording, const char *target, struct window_part **part,
                   bool may_take) {
    if (!recording->part && may_take) {
        recording->part = TAKE(*part);
        return;
    }
    if (!recording->part)
        recording->part = window_part_new(target);
    window_part_merge(recording->part, *part);
}

static json_t *describe_processes(member_list *members, const struct window_part *part) {
    json_t *list = json_array();
    VECTOR_FOREACH (member, members) {
        json_t *process = member_describe(member);
        CLEANUP(freep) char *key = xasprintf("%d", member->pid);
        json_object_update(process, json_object_get(part->runtimes, key));
        json_array_append_new(list, process);
    }
    return list;
}

static int compare_modules(const void *a, const void *b) {
    const struct module *first = a;
    const struct module *second = b;
    int order = strcmp(first->unique_name, second->unique_name);
    return order ? order : strcmp(first->path, second->path);
}

static json_t *describe_modules(const struct window_part *part) {
    VECTOR(struct module) sorted = {0};
    VECTOR_RESERVE(&sorted, part->modules.count);
    const struct module *module;
    TABLE_FOREACH (module, &part->modules)
        VECTOR_PUSH(&sorted, *module);
    qsort(sorted.items, sorted.count, sizeof(*sorted.items), compare_modules);

    json_t *list = json_array();
    VECTOR_FOREACH (item, &sorted)
        if (item == sorted.items || compare_modules(item - 1, item) != 0)
            json_array_append_new(list, json_pack("{s:s, s:s, s:s}", "name", item->unique_name,
                                                  "path", item->path, "build_id", item->build_id));
    VECTOR_CLEAR(&sorted);
    return list;
}

static bool has_weight(const struct window_part *part) {
    for (int kind = 0; kind < PROFILE_KIND_COUNT; kind++)
        if (profile_stack_count(part->profiles[kind]) > 0)
            return true;
    return false;
}

/* How many of a part's units make one of the file's. */
static uint64_t unit_of(enum profile_kind kind, unsigned frequency) {
    return kind == PROFILE_CPU      ? NSEC_PER_SEC / frequency
           : kind == PROFILE_OFFCPU ? NSEC_PER_USEC
                                    : 1;
}

static void make_window(void *data) {
    struct closing *closing = data;
    struct window *window = closing->window;
    struct window_part *part = closing->recording->part;
    profile_merge_bounded(part->profiles[PROFILE_HEAP], part->profiles[WINDOW_PART_HEAP_ENDED],
                          SIZE_MAX);
    window_part_shorten_module_names(part);
    json_object_set_new(window->details, "processes", describe_processes(&closing->members, part));
    json_object_set_new(window->details, "modules", describe_modules(part));
    if (closing->members.count == 0 && !has_weight(part))
        return;

    for (int kind = 0; kind < PROFILE_KIND_COUNT; kind++) {
        if (!(closing->kinds & PROFILE_BIT(kind)))
            continue;
        window->profiles[kind] = TAKE(part->profiles[kind]);
        profile_round(window->profiles[kind], (double)unit_of(kind, window->frequency));
    }
}

static void on_window_made(void *data, bool abandoned) {
    struct closing *closing = data;
    if (abandoned) {
        window_free(closing->window);
    } else {
        closing->recording->done(closing->recording->data, closing->window);
        closing->then(closing->data);
    }
    recording_free(closing->recording);
    member_list_clear(&closing->members);
    free(closing);
}

static void describe_settings(json_t *details, const struct recording *recording,
                              const struct target_config *config) {
    json_t *labels = json_object();
    VECTOR_FOREACH (label, &config->labels)
        json_object_set_new(labels, label->key, json_printable(label->value));
    json_object_set_new(details, "labels", labels);
    json_object_set_new(details, "frames",
                        json_pack("{s:s, s:s}", "processes", process_frames[config->processes],
                                  "threads", thread_frames[config->threads]));
    if ((config->profiles | recording->extra_kinds) & PROFILE_BIT(PROFILE_OFFCPU))
        json_object_set_new(details, "offcpu_resolution_us",
                            json_integer((json_int_t)recording->part->offcpu_resolution));
    if (config->profiles & (PROFILE_BIT(PROFILE_HEAP) | PROFILE_BIT(PROFILE_MEMORY)))
        json_object_set_new(details, "heap_sample_bytes",
                            json_integer((json_int_t)config->heap_sample));
    if (config->profiles & PROFILE_BIT(PROFILE_HEAP))
        json_object_set_new(details, "heap_since",
                            json_time(recording->start.wall - recording->start.monotonic +
                                      recording->part->sampled_since));
}

void recording_close(struct recording *recording, uint64_t end, const struct target_config *config,
                     const struct roster *roster, struct pool *pool, void (*then)(void *data),
                     void *data) {
    if (!recording->part)
        recording->part = window_part_new(config->name);
    struct window *window = window_new(config->name);
    window->start = recording->start.wall;
    window->end = window->start + (end - recording->start.monotonic);
    window->partial = recording->partial || window->end - window->start < recording->length;
    window->frequency = recording->frequency;
    describe_settings(window->details, recording, config);
    if (roster->omitted > recording->omitted_start)
        json_object_set_new(window->details, "processes_omitted",
                            json_integer((json_int_t)(roster->omitted - recording->omitted_start)));

    struct closing *closing = NEW(struct closing);
    *closing = (struct closing){recording,
                                window,
                                target_config_kinds(config) | recording->extra_kinds,
                                roster_during(roster, recording->start.monotonic, end),
                                then,
                                data};
    pool_submit_urgent(pool, make_window, on_window_made, closing);
}
