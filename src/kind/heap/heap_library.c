#include "kind/heap/heap_library.h"

#include <string.h>

#include "process/procfs.h"
#include "util/alloc.h"

char *heap_library_path(void) {
    CLEANUP(freep) char *self = realpath("/proc/self/exe", NULL);
    CLEANUP(freep)
    char *beside =
        self ? xasprintf("%.*s" HEAP_LIBRARY_NAME, (int)(basename(self) - self), self) : NULL;
    if (beside && access(beside, F_OK) == 0)
        return TAKE(beside);
    return xstrdup(PRELOADDIR "/" HEAP_LIBRARY_NAME);
}

bool heap_library_is_loaded(pid_t pid) {
    CLEANUP(closep) int process_fd = procfs_open_live_thread(pid);
    CLEANUP(fclosep) FILE *maps = process_fd < 0 ? NULL : procfs_open_stream(process_fd, "maps");
    CLEANUP(freep) char *line = NULL;
    size_t capacity = 0;
    while (maps && getline(&line, &capacity, maps) > 0)
        if (strstr(line, "/" HEAP_LIBRARY_NAME))
            return true;
    return false;
}

int heap_library_preload(struct error *error) {
    CLEANUP(freep) char *path = heap_library_path();
    if (access(path, R_OK) < 0)
        return error_set(error, negative_errno(), "cannot read %s: %m", path);
    if (strpbrk(path, " :"))
        return error_set(error, -EINVAL,
                         "cannot preload %s: LD_PRELOAD has no way to hold a space or a colon",
                         path);
    const char *others = getenv("LD_PRELOAD");
    CLEANUP(freep)
    char *list = others && *others ? xasprintf("%s:%s", path, others) : xstrdup(path);
    if (setenv("LD_PRELOAD", list, true) < 0)
        return error_set(error, negative_errno(), "cannot set LD_PRELOAD: %m");
    return 0;
}
