#include "store/backlog.h"

#include <string.h>

/* Rough costs in memory, with their hash tables and spare capacity. */
enum {
    BYTES_PER_WINDOW = 2048,
    BYTES_PER_DETAIL = 1024, /* a process or a module */
    BYTES_PER_FRAME_NAME = 128,
    BYTES_PER_STACK = 64,
    BYTES_PER_LEVEL = 6,
};

static size_t estimate_memory(const struct window *window) {
    size_t bytes = BYTES_PER_WINDOW + window->seconds.capacity;
    const char *name;
    json_t *detail;
    json_object_foreach (window->details, name, detail)
        bytes += json_array_size(detail) * BYTES_PER_DETAIL;
    for (int file = 0; window->incident && file < INCIDENT_FILE_COUNT; file++)
        bytes += window->incident->files[file] ? strlen(window->incident->files[file]) : 0;

    for (int kind = 0; kind < PROFILE_KIND_COUNT; kind++) {
        const struct profile *profile = window->profiles[kind];
        if (!profile)
            continue;
        bytes += profile_frame_count(profile) * BYTES_PER_FRAME_NAME;
        for (size_t i = 0; i < profile_stack_count(profile); i++)
            bytes += BYTES_PER_STACK + profile_stack(profile, i).depth * BYTES_PER_LEVEL;
    }
    return bytes;
}

void backlog_add(struct backlog *backlog, struct window *window, bool compress) {
    VECTOR_PUSH(&backlog->entries,
                (struct backlog_entry){window, estimate_memory(window), compress});
}

void backlog_append(struct backlog *backlog, struct backlog *later) {
    VECTOR_FOREACH (entry, &later->entries)
        VECTOR_PUSH(&backlog->entries, *entry);
    VECTOR_CLEAR(&later->entries);
}

struct window *backlog_take_excess(struct backlog *backlog) {
    size_t count = backlog->entries.count;
    size_t most = memory_share_count(MEMORY_BACKLOG, 1, BACKLOG_MAX_BYTES);
    size_t memory = 0;
    VECTOR_FOREACH (entry, &backlog->entries)
        memory += entry->memory;
    if (count <= 1 || (count <= BACKLOG_MAX_WINDOWS && memory <= most))
        return NULL;

    struct backlog_entry *entries = backlog->entries.items;
    size_t at = 0;
    while (at < count && entries[at].window->incident)
        at++;
    at %= count;
    struct window *oldest = entries[at].window;
    memmove(entries + at, entries + at + 1, (--backlog->entries.count - at) * sizeof(*entries));
    return oldest;
}

void backlog_clear(struct backlog *backlog) {
    VECTOR_FOREACH (entry, &backlog->entries)
        window_free(entry->window);
    VECTOR_CLEAR(&backlog->entries);
}
