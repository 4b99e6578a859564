#include "store/window.h"

#include "util/alloc.h"

void incident_files_free(struct incident_files *incident) {
    if (!incident)
        return;
    for (int file = 0; file < INCIDENT_FILE_COUNT; file++)
        free(incident->files[file]);
    free(incident->trigger);
    free(incident);
}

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
    incident_files_free(window->incident);
    free(window->target);
    free(window);
}
