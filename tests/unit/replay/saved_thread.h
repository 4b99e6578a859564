/* All that a walk of one thread reads. While the thread is at hand, what is missing is fetched from
 * it and kept; afterwards it is unreadable. Binaries are not kept, only their paths and hashes. */
#pragma once

#include <sys/types.h>
#include <sys/user.h>

#include "bpf/walk/walk.h"
#include "util/error.h"
#include "util/table.h"
#include "util/vector.h"

/* It divides every page size. */
#define SAVED_BLOCK_SIZE 4096

struct saved_block {
    uint64_t address;
    uint8_t bytes[SAVED_BLOCK_SIZE];
};

/* An executable one. */
struct saved_mapping {
    uint64_t start;
    uint64_t end;
    uint64_t file_offset;
    uint64_t hash;  /* of the binary, once a walk has used it */
    char path[512]; /* empty for generated code */
};

/* What its runtime called a frame. */
struct saved_name {
    __u64 words[2];
    char text[1024]; /* a function and those inlined into it, joined by semicolons */
};

/* A zeroed one is empty. */
struct saved_thread {
    pid_t tid; /* not 0 while it is stopped and at hand */
    struct user_registers registers;
    struct runtime_claims claims;
    struct runtime_layout layouts[RUNTIME_IDS];
    VECTOR(struct saved_mapping) mappings;
    VECTOR(struct saved_name) names;
    struct table blocks; /* by address */
};

void saved_thread_clear(struct saved_thread *thread);

void saved_thread_set_registers(struct saved_thread *thread, const struct user_regs_struct *from);
void saved_thread_fetch_mappings(struct saved_thread *thread);

/* These three return NULL if there is none. */
struct saved_block *saved_thread_block(struct saved_thread *thread, uint64_t address);
struct saved_mapping *saved_thread_mapping(struct saved_thread *thread, uint64_t address);
const char *saved_thread_name(const struct saved_thread *thread, const __u64 words[2]);

bool saved_thread_read(struct saved_thread *thread, uint64_t address, void *to, size_t size);

/* The file holds these structs as they are, so it suits builds in which they are the same. */
int saved_thread_store(const struct saved_thread *thread, const char *path, struct error *error);
int saved_thread_load(struct saved_thread *thread, const char *path, struct error *error);
