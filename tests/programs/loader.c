/* loader FIRST SECOND: from its first line of input, loads, runs and unloads two plugins in turn.
 * The caller's frame tells which of them a sample must be named after. */
#include "workload.h"

#include <dlfcn.h>

FRAME static void *visit(const char *path) {
    void *library = dlopen(path, RTLD_NOW);
    MUST(library);
    void *run = dlsym(library, "plugin_run");
    ((void (*)(void))run)();
    dlclose(library);
    return run;
}

FRAME static void *visit_first(const char *path) {
    return visit(path);
}

FRAME static void *visit_second(const char *path) {
    return visit(path);
}

int main(int argc, char **argv) {
    MUST(argc == 3);
    say("ready");
    await_line();
    for (;;)
        if (visit_first(argv[1]) == visit_second(argv[2]))
            say("same address");
}
