/* A loadable segment of a binary. Each has its own distance between file offsets and addresses. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MAX_SEGMENTS 256

struct segment {
    uint64_t file_offset;
    uint64_t file_size;
    uint64_t address;
    uint64_t memory_size;
    uint64_t flags; /* PF_X and so on */
};

static inline bool segments_address_of(const struct segment *segments, size_t count,
                                       uint64_t file_offset, uint64_t *address) {
    for (size_t i = 0; i < count; i++) {
        uint64_t inside = file_offset - segments[i].file_offset;
        if (inside < segments[i].file_size) {
            *address = segments[i].address + inside;
            return true;
        }
    }
    return false;
}
