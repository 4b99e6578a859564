#include "explain/scene.h"

#include <sys/stat.h>

#include "formats/time_text.h"
#include "source/catalog.h"
#include "source/directory.h"
#include "util/text.h"

enum {
    MOST_NEIGHBOURS = 32
};

void scene_init(struct scene *scene, const struct subject *subject, struct vocabulary *vocabulary,
                struct contrast_times times) {
    *scene = (struct scene){.subject = subject,
                            .times = times,
                            .own = contrast_new(vocabulary, &subject->windows, times)};
}

void scene_clear(struct scene *scene) {
    contrast_free(scene->own);
    VECTOR_FOREACH (neighbour, &scene->neighbours)
        contrast_free(*neighbour);
    VECTOR_CLEAR(&scene->neighbours);
    *scene = (struct scene){0};
}

static bool holds_windows(const char *path) {
    CLEANUP(directory_clear) struct directory folder = {0};
    return directory_scan(path, &folder, NULL) >= 0 && folder.stems.count > 0;
}

static void add_neighbour(struct scene *scene, const char *path, const char *name) {
    CLEANUP(catalog_clear)
    struct catalog catalog = {.range = scene->times.usual,
                              .observer = &(struct observer){0},
                              .refuse_links = scene->subject->request->refuse_links};
    time_range_extend(&catalog.range, scene->times.during);
    time_range_extend(&catalog.range, scene->times.ending);
    if (!holds_windows(path) || catalog_add_folder(&catalog, path, NULL) < 0)
        return;
    catalog_finish(&catalog);
    window_refs windows = {0};
    VECTOR_FOREACH (window, &catalog.windows)
        if (text_equal(window->target, name) &&
            text_equal(window->host, scene->subject->windows.items[0]->host))
            VECTOR_PUSH(&windows, window);
    if (windows.count > 0)
        VECTOR_PUSH(&scene->neighbours,
                    contrast_new(scene->own->vocabulary, &windows, scene->times));
    VECTOR_CLEAR(&windows);
}

void scene_look_around(struct scene *scene) {
    if (scene->has_looked_around)
        return;
    scene->has_looked_around = true;
    /* A folder with another name than its target's is a copy, and may lie beside anything. */
    CLEANUP(freep) char *own = realpath(scene->subject->folder, NULL);
    if (!own || !text_equal(basename(own), scene->own->target))
        return;
    CLEANUP(freep) char *tree = xstrndup(own, (size_t)(basename(own) - own));
    CLEANUP(directory_clear) struct directory folder = {0};
    directory_scan(tree, &folder, NULL);
    VECTOR_FOREACH (name, &folder.subfolders) {
        CLEANUP(freep) char *path = xasprintf("%s%s", tree, *name);
        if (scene->neighbours.count < MOST_NEIGHBOURS && !text_equal(path, own) &&
            path_is_plain(path, S_IFDIR))
            add_neighbour(scene, path, *name);
    }
}

static bool has_thread(const struct contrast *contrast, const struct activity *thread) {
    VECTOR_FOREACH (line, &contrast->lines)
        if (line->activity.process == thread->process && line->activity.thread == thread->thread)
            return true;
    return false;
}

/* Only a target's thread has user frames as a waker. */
static bool is_profiled(struct vocabulary *vocabulary, const struct activity *thread) {
    return thread->thread != NO_NAME ||
           (thread->path.depth > 0 &&
            vocabulary_traits(vocabulary, thread->path.frames[0]).role != ROLE_KERNEL);
}

const struct contrast *scene_find_thread(struct scene *scene, const struct contrast *likely,
                                         const struct activity *thread) {
    if (!is_profiled(scene->own->vocabulary, thread))
        return NULL;
    if (has_thread(likely, thread))
        return likely;
    if (has_thread(scene->own, thread))
        return scene->own;
    scene_look_around(scene);
    VECTOR_FOREACH (neighbour, &scene->neighbours)
        if (has_thread(*neighbour, thread))
            return *neighbour;
    return NULL;
}
