/* The toy runtime in user space: claims the interpreter's loop, and names its frames. */
#include "runtime/runtime.h"
#include "tests/toy/toy.h"
#include "util/text.h"

enum {
    MAX_PROGRAM_BYTES = 1 << 16
};

static bool is_library(const char *path) {
    return text_ends_with(path, "/tests/programs/toy\n");
}

static void *start(const struct runtime_process *process) {
    return xmemdup(process, sizeof(*process));
}

static void free_state(void *state) {
    closep(&((struct runtime_process *)state)->fd);
    free(state);
}

static void follow(void *state, struct runtime_findings *findings) {
    const struct runtime_process *process = state;
    CLEANUP(freep) char *program = xcalloc(MAX_PROGRAM_BYTES + sizeof(struct toy_exports), 1);
    ssize_t size = pread(process->fd, program, MAX_PROGRAM_BYTES, (off_t)process->library.base);
    const __u64 magic = TOY_MAGIC;
    const char *found = size > 0 ? memmem(program, (size_t)size, &magic, sizeof(magic)) : NULL;
    if (!found)
        return;

    struct toy_exports exports;
    memcpy(&exports, found, sizeof(exports));
    findings->claims[0] = (struct runtime_claim){.start = exports.loop_start,
                                                 .size = exports.loop_end - exports.loop_start};
    struct toy_layout layout = {.innermost_at = process->library.base + (size_t)(found - program) +
                                                offsetof(struct toy_exports, innermost)};
    memcpy(&findings->layout, &layout, sizeof(layout));
}

static void name(void *state, struct runtime_frame *frames, size_t count,
                 struct runtime_names *names) {
    const struct runtime_process *process = state;
    for (size_t i = 0; i < count; i++) {
        char text[TOY_NAME_SIZE] = {0};
        if (pread(process->fd, text, sizeof(text) - 1, (off_t)frames[i].address) > 0)
            runtime_names_give(names, &frames[i], (const char *[]){text}, 1);
    }
}

const struct runtime toy_runtime = {
    .title = "the toy interpreter",
    .names_last = true,
    .is_library = is_library,
    .start = start,
    .free = free_state,
    .name = name,
    .follow = follow,
};
