#include "analysis/frame_modules.h"

#include "analysis/frame_role.h"
#include "profile/frame.h"
#include "profile/interner.h"
#include "source/namer.h"
#include "source/thread_name.h"
#include "source/window_info.h"
#include "util/json_value.h"
#include "util/text.h"

#define MODULE_KERNEL "[kernel]"
#define MODULE_JIT "[jit]"

typedef VECTOR(uint32_t) id_list;

struct binary {
    uint32_t module;
    struct symbolizer *symbols;
};

struct frame_modules {
    struct namer *namer;
    VECTOR(struct binary) binaries;
    struct interner names; /* numbers the modules */
    uint32_t unknown;

    struct interner frames;     /* numbers the frames seen so far */
    VECTOR(id_list) candidates; /* for each, the modules that have a function of its name */
    id_list stack;              /* the frames of the stack in hand */
};

static uint32_t module_id(struct frame_modules *modules, const char *name) {
    return interner_add(&modules->names, name, strlen(name));
}

static const char *module_name(const struct frame_modules *modules, uint32_t id) {
    return interner_get(&modules->names, id, NULL);
}

static void add_binary(struct frame_modules *modules, const json_t *module) {
    const char *path = json_text_of(module, "path");
    struct symbolizer *symbols =
        namer_module(modules->namer, path, json_text_of(module, "build_id"));
    if (!symbols)
        return;
    VECTOR_FOREACH (binary, &modules->binaries)
        if (binary->symbols == symbols)
            return;
    CLEANUP(freep) char *name = xstrdup(json_text_of(module, "name"));
    frame_name_sanitize(name, strlen(name));
    VECTOR_PUSH(&modules->binaries, (struct binary){module_id(modules, name), symbols});
}

static bool has_id(const id_list *list, uint32_t wanted) {
    VECTOR_FOREACH (id, list)
        if (*id == wanted)
            return true;
    return false;
}

static char *stated_module(const char *frame) {
    if (text_ends_with(frame, FRAME_SUFFIX_KERNEL))
        return xstrdup(MODULE_KERNEL);
    return text_ends_with(frame, FRAME_SUFFIX_JIT) ? xstrdup(MODULE_JIT)
                                                   : frame_named_module(frame);
}

static id_list find_candidates(struct frame_modules *modules, const char *frame) {
    id_list list = {0};
    CLEANUP(freep) char *stated = stated_module(frame);
    if (stated) {
        uint32_t id = module_id(modules, stated);
        VECTOR_PUSH(&list, id);
        return list;
    }
    VECTOR_FOREACH (binary, &modules->binaries)
        if (symbolizer_has_function(binary->symbols, frame) && !has_id(&list, binary->module))
            VECTOR_PUSH(&list, binary->module);
    return list;
}

static uint32_t frame_id(struct frame_modules *modules, const char *frame) {
    uint32_t id = interner_add(&modules->frames, frame, strlen(frame));
    if (id == modules->candidates.count) {
        id_list list = find_candidates(modules, frame);
        VECTOR_PUSH(&modules->candidates, list);
    }
    return id;
}

static void add_placements(struct frame_modules *modules, const struct profile *placements) {
    for (size_t i = 0; i < profile_stack_count(placements); i++) {
        const uint32_t *pair = profile_stack(placements, i).frames;
        const char *frame = profile_frame_name(placements, pair[0]);
        CLEANUP(freep) char *stated = stated_module(frame);
        if (stated)
            continue;
        uint32_t id = frame_id(modules, frame);
        uint32_t module = module_id(modules, profile_frame_name(placements, pair[1]));
        if (!has_id(&modules->candidates.items[id], module))
            VECTOR_PUSH(&modules->candidates.items[id], module);
    }
}

int frame_modules_new(const struct selection *selection, const struct query *query,
                      struct frame_modules **result, struct error *error) {
    struct namer *namer;
    int r = namer_new(&query->debug_dirs, query->binary, &query->observer, &namer, error);
    if (r < 0)
        return r;
    struct frame_modules *modules = *result = NEW(struct frame_modules);
    modules->namer = namer;
    modules->unknown = module_id(modules, MODULE_UNKNOWN);
    VECTOR_FOREACH (path, &selection->window_paths) {
        CLEANUP(window_info_clear) struct window_info window = {0};
        window_info_load(*path, true, &window, NULL);
        for (size_t i = 0; i < json_array_size(window.modules); i++)
            add_binary(modules, json_array_get(window.modules, i));
    }
    /* Folded text has no list of binaries. */
    if (selection->window_paths.count == 0 && query->binary) {
        json_auto_t *given = json_pack("{so so}", "name", json_printable(basename(query->binary)),
                                       "path", json_printable(query->binary));
        add_binary(modules, given);
    }
    if (selection->placements)
        add_placements(modules, selection->placements);
    return 0;
}

void frame_modules_free(struct frame_modules *modules) {
    if (!modules)
        return;
    namer_free(modules->namer);
    VECTOR_CLEAR(&modules->binaries);
    interner_clear(&modules->names);
    interner_clear(&modules->frames);
    VECTOR_FOREACH (list, &modules->candidates)
        VECTOR_CLEAR(list);
    VECTOR_CLEAR(&modules->candidates);
    VECTOR_CLEAR(&modules->stack);
    free(modules);
}

/* The order in which the dynamic linker would try them. Other programs are not in the process. */
static int link_rank(const char *module, const char *process) {
    enum {
        COMM_LENGTH = 15
    };
    size_t length = process ? thread_name_length(process) : 0;
    if (length > 0 && strncmp(module, process, length) == 0 &&
        (length == COMM_LENGTH || !module[length]))
        return 4;
    if (text_after(module, "ld-"))
        return 0;
    return text_after(module, "libc.so") ? 2 : strstr(module, ".so") ? 3 : 1;
}

/* Of several modules with a function of one name, a neighbour's is the likeliest. */
static uint32_t choose(const struct frame_modules *modules, const id_list *candidates,
                       uint32_t caller, uint32_t callee, const char *process) {
    if (candidates->count == 1)
        return candidates->items[0];
    if (has_id(candidates, caller))
        return caller;
    if (has_id(candidates, callee))
        return callee;
    uint32_t chosen = modules->unknown;
    int best = -1;
    VECTOR_FOREACH (id, candidates) {
        int rank = link_rank(module_name(modules, *id), process);
        if (rank >= best)
            chosen = rank > best ? *id : modules->unknown;
        best = rank > best ? rank : best;
    }
    return chosen;
}

void frame_modules_find(struct frame_modules *modules, const struct profile *profile,
                        struct profile_stack stack, const char *process, text_list *found) {
    modules->stack.count = 0;
    for (size_t level = 0; level < stack.depth; level++) {
        const char *name = profile_frame_name(profile, stack.frames[level]);
        /* An inlined function is in the module of the one that holds it. */
        if (frame_is_marker(name) || text_ends_with(name, FRAME_SUFFIX_INLINED))
            continue;
        uint32_t id = frame_id(modules, name);
        VECTOR_PUSH(&modules->stack, id);
    }

    const id_list *candidates = modules->candidates.items;
    uint32_t module = modules->unknown;
    for (size_t i = 0; i < modules->stack.count; i++) {
        const id_list *next =
            i + 1 < modules->stack.count ? &candidates[modules->stack.items[i + 1]] : NULL;
        uint32_t callee = next && next->count == 1 ? next->items[0] : modules->unknown;
        module = choose(modules, &candidates[modules->stack.items[i]], module, callee, process);
        VECTOR_PUSH(found, module_name(modules, module));
    }
}
