#include "web/zoom.h"

#include <string.h>

#include "util/text.h"

struct zoom {
    VECTOR(const char *) names;
    bool reversed;
};

static size_t shared_depth(const struct zoom *zoom, const struct profile *profile,
                           struct profile_stack stack) {
    size_t depth = 0;
    for (; depth < zoom->names.count && depth < stack.depth; depth++) {
        uint32_t frame = stack.frames[zoom->reversed ? stack.depth - 1 - depth : depth];
        if (!text_equal(profile_frame_name(profile, frame), zoom->names.items[depth]))
            break;
    }
    return depth;
}

static size_t deepest_match(const struct zoom *zoom, const struct profile *profile) {
    size_t deepest = 0;
    for (size_t i = 0; i < profile_stack_count(profile); i++) {
        size_t depth = shared_depth(zoom, profile, profile_stack(profile, i));
        deepest = depth > deepest ? depth : deepest;
    }
    return deepest;
}

static void keep_matches(const struct zoom *zoom, size_t depth, struct profile **profile) {
    CLEANUP(profile_freep) struct profile *all = *profile;
    *profile = profile_new();
    for (uint32_t frame = 0; frame < profile_frame_count(all); frame++)
        profile_frame(*profile, profile_frame_name(all, frame),
                      strlen(profile_frame_name(all, frame)));
    for (size_t i = 0; i < profile_stack_count(all); i++) {
        struct profile_stack stack = profile_stack(all, i);
        if (shared_depth(zoom, all, stack) >= depth)
            profile_add(*profile, stack.frames, stack.depth, stack.weight);
    }
}

void selection_zoom(struct selection *selection, const char *path, bool reversed) {
    CLEANUP(freep) char *text = xstrdup(path);
    struct zoom zoom = {.reversed = reversed};
    char *rest = text;
    do
        VECTOR_PUSH(&zoom.names, strsep(&rest, ";"));
    while (rest);

    /* The baseline has no say, since a selection must keep some stacks of its own. */
    size_t depth = deepest_match(&zoom, selection->profile);
    if (depth > 0) {
        keep_matches(&zoom, depth, &selection->profile);
        if (selection->base)
            keep_matches(&zoom, depth, &selection->base);
        CLEANUP(freep) char *whole = selection->description;
        selection->description = xasprintf("%s, zoomed to %s", whole, zoom.names.items[depth - 1]);
    }
    VECTOR_CLEAR(&zoom.names);
}
