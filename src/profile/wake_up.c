#include "profile/wake_up.h"

#include "profile/frame.h"
#include "util/text.h"

uint32_t wake_up_separator(const struct profile *profile) {
    for (uint32_t frame = 0; frame < profile_frame_count(profile); frame++)
        if (text_equal(profile_frame_name(profile, frame), FRAME_WOKEN_BY))
            return frame;
    return PROFILE_NO_FRAME;
}

static bool is_no_task(const char *name) {
    return text_equal(name, FRAME_INTERRUPT) || text_equal(name, FRAME_STILL_WAITING) ||
           text_equal(name, FRAME_UNKNOWN) || text_equal(name, FRAME_LOST);
}

/* A thread or a function could be called "--" too, but neither follows a state. */
static size_t find_level(const struct profile *profile, uint32_t separator,
                         struct profile_stack stack) {
    for (size_t level = 1; separator != PROFILE_NO_FRAME && level + 1 < stack.depth; level++)
        if (stack.frames[level] == separator &&
            frame_is_state(profile_frame_name(profile, stack.frames[level - 1])))
            return level;
    return stack.depth;
}

struct wake_up wake_up_find(const struct profile *profile, uint32_t separator,
                            struct profile_stack stack, bool has_threads) {
    struct wake_up found = {.separator = find_level(profile, separator, stack),
                            .code_end = stack.depth};
    if (!wake_up_exists(found, stack))
        return found;
    found.code_end--;
    found.is_task = !is_no_task(profile_frame_name(profile, stack.frames[found.code_end]));
    /* A waker outside every target has no thread: its process follows its kernel frames. */
    found.has_thread =
        has_threads && found.is_task && found.code_end - 1 > found.separator &&
        !text_ends_with(profile_frame_name(profile, stack.frames[found.code_end - 1]),
                        FRAME_SUFFIX_KERNEL);
    found.code_end -= found.has_thread;
    return found;
}
