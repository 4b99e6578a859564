#include "analysis/grouping.h"

#include "analysis/frame_modules.h"
#include "analysis/frame_role.h"
#include "profile/frame.h"
#include "util/text.h"

#define NO_STACK "[no stack]"

struct grouper {
    const struct grouping *grouping;
    const struct selection *selection;
    struct frame_roles *roles[2]; /* of the profile, and of the baseline */
    struct frame_modules *modules;
    text_list module_names;
    row_key_list keys;

    /* Of the stack in hand. */
    const struct profile *profile;
    size_t owners;
};

static const char *name_at(const struct grouper *grouper, struct profile_stack stack,
                           size_t level) {
    return profile_frame_name(grouper->profile, stack.frames[level]);
}

static struct profile_stack without_owners(const struct grouper *grouper,
                                           struct profile_stack stack) {
    return (struct profile_stack){stack.frames + grouper->owners, stack.depth - grouper->owners};
}

static void add_functions(struct grouper *grouper, struct profile_stack stack, row_key_list *keys) {
    for (size_t level = grouper->owners; level < stack.depth; level++)
        VECTOR_PUSH(keys, (struct row_key){.name = name_at(grouper, stack, level),
                                           .is_code = true,
                                           .level = level});
}

static int prepare_sites(struct grouper *grouper, const struct query *query UNUSED,
                         struct error *error UNUSED) {
    grouper->roles[0] = frame_roles_new(grouper->selection->profile);
    if (grouper->selection->base)
        grouper->roles[1] = frame_roles_new(grouper->selection->base);
    return 0;
}

static void add_site(struct grouper *grouper, struct profile_stack stack, row_key_list *keys) {
    struct row_key key = {.name = NO_STACK};
    const char *last = name_at(grouper, stack, stack.depth - 1);
    if (stack.depth > grouper->owners && frame_is_state(last)) {
        key.state = last;
        stack.depth--;
    }
    if (stack.depth > grouper->owners) {
        struct frame_roles *roles = grouper->roles[grouper->profile == grouper->selection->base];
        key.level = grouper->owners + frame_roles_find_site(roles, without_owners(grouper, stack));
        key.is_code = true;
        key.name = name_at(grouper, stack, key.level);
    }
    VECTOR_PUSH(keys, key);
}

static int prepare_modules(struct grouper *grouper, const struct query *query,
                           struct error *error) {
    return frame_modules_new(grouper->selection, query, &grouper->modules, error);
}

static void add_modules(struct grouper *grouper, struct profile_stack stack, row_key_list *keys) {
    const char *first = name_at(grouper, stack, 0);
    grouper->module_names.count = 0;
    frame_modules_find(grouper->modules, grouper->profile, without_owners(grouper, stack),
                       grouper->owners > 0 ? first : NULL, &grouper->module_names);
    VECTOR_FOREACH (name, &grouper->module_names)
        VECTOR_PUSH(keys, (struct row_key){.name = *name});
    if (keys->count == 0 && text_equal(first, FRAME_LOST))
        VECTOR_PUSH(keys, (struct row_key){.name = first});
}

static int check_threads(struct grouper *grouper, const struct query *query UNUSED,
                         struct error *error) {
    if (grouper->selection->has_thread_frame)
        return 0;
    return error_set(error, -EINVAL,
                     "--by thread cannot be used: these stacks do not name their threads");
}

/* Lost weight has no owners, and its first frame says so. */
static void add_thread(struct grouper *grouper, struct profile_stack stack, row_key_list *keys) {
    size_t level = grouper->owners > 0 ? grouper->owners - 1 : 0;
    VECTOR_PUSH(keys, (struct row_key){.name = name_at(grouper, stack, level)});
}

/* As for --process, the command name in perf's output will do. */
static int check_processes(struct grouper *grouper, const struct query *query UNUSED,
                           struct error *error) {
    if (grouper->selection->has_process_frame || grouper->selection->has_thread_frame)
        return 0;
    return error_set(error, -EINVAL,
                     "--by process cannot be used: these stacks do not name their processes");
}

static void add_process(struct grouper *grouper, struct profile_stack stack, row_key_list *keys) {
    VECTOR_PUSH(keys, (struct row_key){.name = name_at(grouper, stack, 0)});
}

static const struct grouping groupings[] = {
    {"function", "functions", .add_keys = add_functions},
    {"site", "sites", .prepare = prepare_sites, .add_keys = add_site},
    {"module", "modules", .needs_modules = true, .prepare = prepare_modules,
     .add_keys = add_modules},
    {"thread", "threads", .needs_owners = true, .prepare = check_threads, .add_keys = add_thread},
    {"process", "processes", .needs_owners = true, .prepare = check_processes,
     .add_keys = add_process},
};

const struct grouping *grouping_at(size_t index) {
    return index < COUNT_OF(groupings) ? &groupings[index] : NULL;
}

int grouping_find(const char *name, const struct grouping **grouping, struct error *error) {
    char names[COUNT_OF(groupings) * 16] = "";
    for (size_t i = 0, length = 0; i < COUNT_OF(groupings); i++) {
        if (text_equal(name, groupings[i].name)) {
            *grouping = &groupings[i];
            return 0;
        }
        length += (size_t)snprintf(names + length, sizeof(names) - length, "%s%s", i ? ", " : "",
                                   groupings[i].name);
    }
    return error_set(error, -EINVAL, "rows cannot be grouped by \"%s\"; --by takes %s", name,
                     names);
}

int grouper_new(const struct grouping *grouping, const struct selection *selection,
                const struct query *query, struct grouper **grouper, struct error *error) {
    CLEANUP(grouper_freep) struct grouper *new = NEW(struct grouper);
    *new = (struct grouper){.grouping = grouping, .selection = selection};
    int r = grouping->prepare ? grouping->prepare(new, query, error) : 0;
    if (r >= 0)
        *grouper = TAKE(new);
    return r;
}

void grouper_free(struct grouper *grouper) {
    if (!grouper)
        return;
    for (size_t i = 0; i < COUNT_OF(grouper->roles); i++)
        frame_roles_free(grouper->roles[i]);
    frame_modules_free(grouper->modules);
    VECTOR_CLEAR(&grouper->module_names);
    VECTOR_CLEAR(&grouper->keys);
    free(grouper);
}

const row_key_list *grouper_keys(struct grouper *grouper, const struct profile *profile,
                                 struct profile_stack stack) {
    grouper->profile = profile;
    grouper->owners = selection_owner_depth(grouper->selection, profile, stack);
    grouper->keys.count = 0;
    grouper->grouping->add_keys(grouper, stack, &grouper->keys);
    if (grouper->keys.count == 0)
        VECTOR_PUSH(&grouper->keys, (struct row_key){.name = NO_STACK});
    return &grouper->keys;
}
