/* Finds source lines for a snapshot's frames. Indexes hold none, so the binaries are opened again
 * through the processes and shown to the worker. */
#pragma once

#include "binary/indexer.h"
#include "profile/snapshot.h"
#include "util/vector.h"

struct source_place {
    pid_t pid;
    uint64_t word;
    struct snapshot_stack *stack;
    size_t
        innermost; /* the last of its frames at this place. Inlined ones follow their function. */
};

typedef VECTOR(struct source_place) source_place_list;

struct source_lines_tools {
    sd_event *loop;
    struct pool *pool;
    struct indexer *indexer;
    int identify_fd;
};

struct source_lines;

/* Calls `done`, never from inside this call, when all is found or a few seconds have passed.
 * `places` must stay valid until this is freed, which may be at any time. */
struct source_lines *source_lines_new(const struct source_lines_tools *tools,
                                      const source_place_list *places, void (*done)(void *data),
                                      void *data);
void source_lines_free(struct source_lines *lines);
