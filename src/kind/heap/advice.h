/* Tells one target why its heap profile stays empty, once for each cause. */
#pragma once

#include "config/config.h"
#include "naming/mapped_files.h"

struct library_user {
    pid_t pid;
    uint32_t exe; /* a binary's id */
};

/* Set the first two, and zero the rest. */
struct heap_advice {
    const char *heap_library; /* the path to recommend */
    char target[CONFIG_MAX_NAME + 1];
    size_t searches; /* under way */
    pid_t lacking;
    bool is_served; /* it has had the library, or the advice to get it */
    VECTOR(struct library_user) unchecked;
    bool knows_of_own_malloc;
};

void heap_advice_clear(struct heap_advice *advice);

/* Each search for the heap library in a process is announced, and then concluded. Its first file is
 * the executable. */
void heap_advice_await(struct heap_advice *advice);
void heap_advice_conclude(struct heap_advice *advice, struct binary_registry *registry,
                          struct file_search *search, bool has_heap_library);

/* Call it now and then: it goes by executables that may not have been read yet. */
void heap_advice_check_users(struct heap_advice *advice, struct binary_registry *registry);
