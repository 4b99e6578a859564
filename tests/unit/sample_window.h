/* Profiles and windows for tests, and what they leave in a folder. */
#pragma once

#include "scratch.h"
#include "store/window.h"
#include "util/clock.h"
#include "util/error.h"

#define SAMPLE_SECOND UINT64_C(1798187400)
#define SAMPLE_STEM "20261225T083000Z"

static inline size_t add_stack(struct profile *profile, const char *stack, double weight) {
    uint32_t frames[16];
    size_t depth = 0;
    while (*stack) {
        size_t length = strcspn(stack, ";");
        frames[depth++] = profile_frame(profile, stack, length);
        stack += length + (stack[length] == ';');
    }
    return profile_add(profile, frames, depth, weight);
}

static inline struct window *sample_window(const char *target, uint64_t second) {
    struct window *window = window_new(target);
    window->start = second * USEC_PER_SEC;
    window->end = window->start + 60 * USEC_PER_SEC;
    window->frequency = 99;
    window->profiles[PROFILE_CPU] = profile_new();
    add_stack(window->profiles[PROFILE_CPU], "p;t;main", 5);
    return window;
}

/* `expected` has the names in byte order, each followed by a space. */
static inline void assert_folder_holds(const char *path, const char *expected) {
    CLEANUP(freep) struct dirent **entries = NULL;
    int count = scandir(path, &entries, NULL, alphasort);
    assert_true(count >= 0);
    struct error names = {""};
    for (int i = 0; i < count; i++) {
        if (!text_equal(entries[i]->d_name, ".") && !text_equal(entries[i]->d_name, ".."))
            error_format(&names, "%s%s ", names.text, entries[i]->d_name);
        free(entries[i]);
    }
    assert_string_equal(names.text, expected);
}
