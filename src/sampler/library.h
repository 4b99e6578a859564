/* The binaries that targets have mapped: each one's index, and its table in the kernel. A binary is
 * shared by all processes and outlives them, so their frames can be named after they are gone. */
#pragma once

#include "binary/indexer.h"
#include "sampler/programs.h"

struct binary {
    char *path; /* as the target that first mapped it saw it */
    const char *name;
    struct binary_index *index; /* NULL until it has been read, or if it cannot be */

    struct library *library;
    struct binary_key key;
    struct binary_entry entry;
    bool indexing;
    bool awaiting_table;
    bool has_inlines;
    uint64_t last_used;
    uint64_t retry_at; /* if it is unusable */
    uint64_t retry_delay;
};

/* An open file that a target has mapped. */
struct mapped_file {
    int fd;
    int root_fd;
    char *path;
    uid_t owner;
    struct binary_key key;
    uint32_t id;
};

struct library;

int library_new(struct programs *programs, struct indexer *indexer, struct library **library,
                struct error *error);
/* Free the indexer first. */
void library_free(struct library *library);

/* Returns whether this makes indexes outdated, so that their files should be added again. */
bool library_want_inlines(struct library *library, bool wanted);

/* Takes the file's descriptors if it is new. */
void library_add(struct library *library, struct mapped_file *file);

/* Returns NULL for an unknown id. Counts as a use. */
const struct binary *library_use(struct library *library, uint32_t id);

/* How many binaries are waiting for their unwind table. */
size_t library_pending(const struct library *library);
size_t library_count(const struct library *library);
size_t library_table_bytes(const struct library *library);

/* Call after each drain has been named. Evicts the binaries that have gone longest unused if room
 * is short, and returns whether any went. */
bool library_tidy(struct library *library);
