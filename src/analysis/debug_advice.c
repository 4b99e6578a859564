#include "analysis/debug_advice.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <spawn.h>
#include <sys/wait.h>

#include "source/dataset.h"
#include "source/window_info.h"
#include "util/file.h"
#include "util/json_value.h"
#include "util/text.h"

#define LEAST_SHARE 0.01

enum {
    MOST_MODULES = 3,
    MOST_OUTPUT = 64 << 10,
};

/* What dpkg-query says of the packages that hold either path: "name[:arch]: path" on each line. */
static char *ask_dpkg(const char *path, const char *other_path) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return NULL;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    char *arguments[] = {"dpkg-query", "--search", "--", (char *)path, (char *)other_path, NULL};
    pid_t pid;
    bool started = posix_spawnp(&pid, arguments[0], &actions, NULL, arguments, environ) == 0;
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);

    char *output = NULL;
    (void)file_read_fd(ends[0], MOST_OUTPUT, &output, NULL);
    close(ends[0]);
    if (started)
        TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
    return output;
}

static char *owning_package(const char *path) {
    /* dpkg takes a pattern, and may know a file by where it was before /lib moved into /usr. */
    if (path[0] != '/' || strpbrk(path, "*?[\\"))
        return NULL;
    CLEANUP(freep) char *output = ask_dpkg(path, text_after(path, "/usr/") ? path + 4 : path);
    for (char *rest = output, *line; (line = strsep(&rest, "\n"));) {
        size_t length = strcspn(line, ":, ");
        if (line[length] == ':' || line[length] == ',')
            return xstrndup(line, length);
    }
    return NULL;
}

/* A few packages have a debug package from before the automatic ones, named after their source. */
static char *debug_package(const char *package) {
    if (fnmatch("openjdk-*-j*", package, 0) == 0)
        return xasprintf("%.*s-dbg", (int)(strstr(package, "-j") - package), package);
    if (fnmatch("?(lib)python3.+([0-9])?(-*)", package, FNM_EXTMATCH) == 0)
        return xasprintf("%.*s-dbg", (int)strcspn(package, "-"), package);
    return xasprintf("%s-%s", package, text_equal(package, "libc6") ? "dbg" : "dbgsym");
}

/* `module` is its entry in a window's metadata, or null. */
static char *describe_need(const char *name, const json_t *module) {
    CLEANUP(freep) char *package = owning_package(json_text_of(module, "path"));
    if (package)
        return debug_package(package);
    const char *build_id = json_text_of(module, "build_id");
    return *build_id ? xasprintf("the debug file of %s (build ID %s)", name, build_id)
                     : xasprintf("an unstripped %s, given with -e", name);
}

/* The modules that come first in the table, each as a key with the value null. */
static json_t *nameless_modules(const struct top *top, size_t count) {
    json_t *modules = json_object();
    for (size_t i = 0; i < count && json_object_size(modules) < MOST_MODULES; i++) {
        const struct top_row *row = &top->rows.items[i];
        const char *frame = row->function;
        size_t length = frame_module_length(frame);
        if (length > 0 && row->now.cum >= LEAST_SHARE * top->total &&
            !memmem(frame, length, "vdso", strlen("vdso")))
            json_object_setn_new(modules, frame, length, json_null());
    }
    return modules;
}

static void fill_from_windows(json_t *modules, const path_list *paths) {
    size_t missing = json_object_size(modules);
    for (size_t i = paths->count; i-- > 0 && missing > 0;) {
        CLEANUP(window_info_clear) struct window_info window = {0};
        window_info_load(paths->items[i], true, &window, NULL);
        for (size_t at = 0; at < json_array_size(window.modules); at++) {
            json_t *module = json_array_get(window.modules, at);
            if (!json_is_null(json_object_get(modules, json_text_of(module, "name"))))
                continue;
            json_object_set(modules, json_text_of(module, "name"), module);
            missing--;
        }
    }
}

char *debug_advice(const struct top *top, size_t count, const struct selection *selection) {
    json_auto_t *modules = nameless_modules(top, count);
    if (json_object_size(modules) == 0)
        return NULL;
    fill_from_windows(modules, &selection->window_paths);

    CLEANUP(freep) char *needs = xstrdup("");
    const char *name;
    json_t *module;
    json_object_foreach (modules, name, module) {
        CLEANUP(freep) char *need = describe_need(name, module);
        if (strstr(needs, need))
            continue;
        CLEANUP(freep) char *earlier = needs;
        needs = xasprintf("%s%s%s", earlier, *earlier ? ", " : "", need);
    }
    text_make_printable(needs);
    return xasprintf("some functions have no name. They need %s; --debug-dir takes an unpacked "
                     "debug package, or /usr/lib/debug once it is installed",
                     needs);
}
