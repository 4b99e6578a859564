#include "sampler/slice.h"

#include <xxhash.h>

#include "profile/frame.h"
#include "util/text.h"
#include "util/vector.h"

struct slice *slice_new(void) {
    struct slice *slice = NEW(struct slice);
    for (int kind = 0; kind < SLICE_PROFILES; kind++)
        slice->profiles[kind] = profile_new();
    slice->runtimes = json_object();
    return slice;
}

static void module_free(void *object) {
    struct module *module = object;
    free(module->name);
    free(module->path);
    free(module->build_id);
    free(module->unique_name);
    free(module);
}

void slice_free(struct slice *slice) {
    if (!slice)
        return;
    for (int kind = 0; kind < SLICE_PROFILES; kind++)
        profile_free(slice->profiles[kind]);
    table_clear(&slice->modules, module_free);
    json_decref(slice->runtimes);
    free(slice);
}

const struct module *slice_add_module(struct slice *slice, uint32_t binary, const char *name,
                                      const char *path, const char *build_id) {
    struct module *module = table_get(&slice->modules, binary);
    if (module)
        return module;
    module = NEW(struct module);
    *module = (struct module){binary, xstrdup(name), xstrdup(path), xstrdup(build_id)};
    frame_name_sanitize(module->name, strlen(module->name));
    text_make_printable(module->path);
    module->unique_name = *build_id ? xasprintf("%s@%.8s", module->name, build_id)
                                    : xasprintf("%s@%08x", module->name, binary);
    table_put(&slice->modules, binary, module);
    return module;
}

void slice_merge(struct slice *slice, const struct slice *other) {
    profile_free(slice->profiles[PROFILE_HEAP]);
    slice->profiles[PROFILE_HEAP] = profile_new();
    slice->sampled_since = other->sampled_since;
    for (int kind = 0; kind < SLICE_PROFILES; kind++)
        profile_merge(slice->profiles[kind], other->profiles[kind], 1);
    const struct module *module;
    TABLE_FOREACH (module, &other->modules)
        slice_add_module(slice, module->binary, module->name, module->path, module->build_id);
    json_object_update(slice->runtimes, other->runtimes);
    if (other->offcpu_resolution > slice->offcpu_resolution)
        slice->offcpu_resolution = other->offcpu_resolution;
}

static uint64_t hash_of(const char *text, size_t length) {
    return XXH3_64bits(text, length);
}

/* Returns the modules whose name no other build has, by the hash of their unique_name. */
static struct table find_unambiguous(const struct slice *slice) {
    struct table by_name = {0};
    struct table ambiguous = {0};
    struct table found = {0};
    struct module *module;
    TABLE_FOREACH (module, &slice->modules) {
        uint64_t name = hash_of(module->name, strlen(module->name));
        const struct module *other = table_put(&by_name, name, module);
        if (other && !text_equal(other->unique_name, module->unique_name))
            table_put(&ambiguous, name, module);
    }
    TABLE_FOREACH (module, &slice->modules)
        if (!table_get(&ambiguous, hash_of(module->name, strlen(module->name))))
            table_put(&found, hash_of(module->unique_name, strlen(module->unique_name)), module);
    table_clear(&by_name, NULL);
    table_clear(&ambiguous, NULL);
    return found;
}

static char *shorten(const char *frame, const struct table *unambiguous) {
    const char *offset = strrchr(frame, '+');
    const struct module *module =
        offset ? table_get(unambiguous, hash_of(frame, (size_t)(offset - frame))) : NULL;
    return module ? xasprintf("%s%s", module->name, offset) : xstrdup(frame);
}

char *slice_shorten_frame(const struct slice *slice, const char *frame) {
    struct table unambiguous = strchr(frame, '@') ? find_unambiguous(slice) : (struct table){0};
    char *name = shorten(frame, &unambiguous);
    table_clear(&unambiguous, NULL);
    return name;
}

static struct profile *shorten_frames(const struct profile *profile,
                                      const struct table *unambiguous) {
    struct profile *shortened = profile_new();
    CLEANUP(freep) uint32_t *renumbered = xcalloc(profile_frame_count(profile), sizeof(uint32_t));
    for (uint32_t frame = 0; frame < profile_frame_count(profile); frame++) {
        CLEANUP(freep) char *name = shorten(profile_frame_name(profile, frame), unambiguous);
        renumbered[frame] = profile_frame(shortened, name, strlen(name));
    }
    profile_merge_renumbered(shortened, profile, renumbered, 1);
    return shortened;
}

void slice_shorten_module_names(struct slice *slice) {
    struct table unambiguous = find_unambiguous(slice);
    for (int kind = 0; kind < SLICE_PROFILES; kind++) {
        CLEANUP(profile_freep) struct profile *old = slice->profiles[kind];
        slice->profiles[kind] = shorten_frames(old, &unambiguous);
    }
    struct module *module;
    TABLE_FOREACH (module, &slice->modules)
        if (table_get(&unambiguous, hash_of(module->unique_name, strlen(module->unique_name))))
            module->unique_name[strlen(module->name)] = '\0';
    table_clear(&unambiguous, NULL);
}
