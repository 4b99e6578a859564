/* Tells whether two processes see the same memory. Both functions can wait for an mmap_lock. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct shared_place {
    bool is_shared; /* if not, no other process sees it */
    uint64_t device;
    uint64_t inode;
    uint64_t offset;
};

/* What lies at `address` for that thread. Returns false if that cannot be told. */
bool shared_place_find(pid_t tid, uint64_t address, struct shared_place *place);
bool shared_place_is_mapped(const struct shared_place *place, pid_t tid);
