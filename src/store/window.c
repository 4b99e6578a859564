#include "store/window.h"

#include "util/alloc.h"

struct window *window_new(const char *target) {
    struct window *window = NEW(struct window);
    window->target = xstrdup(target);
    window->details = json_object();
    return window;
}

void window_free(struct window *window) {
    if (!window)
        return;
    for (int kind = 0; kind < PROFILE_KIND_COUNT; kind++)
        profile_free(window->profiles[kind]);
    json_decref(window->details);
    free(window->target);
    free(window);
}
