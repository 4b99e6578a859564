/* What the fuzz targets of the profile readers share. */
#pragma once

#include <math.h>
#include <string.h>
#include <sys/mman.h>

#include "formats/import.h"
#include "profile/frame.h"
#include "util/file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Whatever a reader accepts must be fit to render. */
static inline void check_profile(const struct profile *profile) {
    for (size_t i = 0; i < profile_stack_count(profile); i++) {
        struct profile_stack stack = profile_stack(profile, i);
        if (stack.depth == 0 || !isfinite(stack.weight) || stack.weight < 0)
            abort();
    }
    for (uint32_t frame = 0; frame < profile_frame_count(profile); frame++) {
        const char *name = profile_frame_name(profile, frame);
        CLEANUP(freep) char *again = xstrdup(name);
        frame_name_sanitize(again, strlen(again));
        if (!*name || strcmp(name, again) != 0)
            abort();
    }
}

static inline int fuzz_reader(int (*read)(struct input *, struct import *, struct error *),
                              const uint8_t *data, size_t size) {
    int fd = memfd_create("input", 0);
    if (file_write_all(fd, data, size) < 0 || lseek(fd, 0, SEEK_SET) < 0)
        abort();
    CLEANUP(profile_freep) struct profile *profile = profile_new();
    CLEANUP(input_freep) struct input *input = NULL;
    json_auto_t *modules = json_object();
    struct import import = {
        .profile = profile,
        .wanted = size % 2 ? PROFILE_TYPE(TYPE_WALL) : NULL,
        .binary = "server",
        .modules = modules,
        .event = size % 5 ? NULL : "us",
    };
    struct error error;
    if (input_new(fd, &input, &error) == 0 && read(input, &import, &error) >= 0)
        check_profile(profile);
    return 0;
}
