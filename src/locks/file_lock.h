/* A lock on a file, or a request for one, as /proc/locks and a descriptor's fdinfo list them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "util/vector.h"

#define FILE_LOCK_EOF ((uint64_t)INT64_MAX)

enum file_lock_class {
    FILE_LOCK_FLOCK,
    FILE_LOCK_POSIX,
    FILE_LOCK_OFD,
};

struct file_lock {
    enum file_lock_class class;
    bool exclusive;
    bool is_request;
    uint32_t pid; /* that asked for it, and may be gone; 0 for OFD locks and those of other hosts */
    uint64_t device;
    uint64_t inode;
    uint64_t start;
    uint64_t end; /* its last byte */
};

typedef VECTOR(struct file_lock) file_lock_list;

/* Adds those of either file's text. Leaves out leases, and lines that it does not understand. */
void file_locks_parse(const char *text, file_lock_list *locks);

bool file_lock_equal(const struct file_lock *a, const struct file_lock *b);
/* Whether `held` keeps `request` waiting, as far as the two lines tell. */
bool file_lock_blocks(const struct file_lock *held, const struct file_lock *request);
