/* Numbers byte strings 0, 1, 2... in the order first seen. A zeroed one is empty. */
#pragma once

#include <stdint.h>

#include "util/vector.h"

#define INTERNER_ABSENT UINT32_MAX

struct interned {
    size_t at;
    uint32_t size;
};

struct interner_slot {
    uint32_t hash;
    uint32_t id_plus_one;
};

struct interner {
    VECTOR(char) bytes;
    VECTOR(struct interned) entries;
    struct interner_slot *slots;
    size_t slot_count;
};

uint32_t interner_add(struct interner *interner, const void *data, size_t size);
uint32_t interner_find(const struct interner *interner, const void *data, size_t size);
void interner_clear(struct interner *interner);
/* The memory that it has touched. */
size_t interner_bytes(const struct interner *interner);

/* Aligned for uint32_t and followed by a NUL. Valid until the next interner_add. */
static inline const void *interner_get(const struct interner *interner, uint32_t id, size_t *size) {
    if (size)
        *size = interner->entries.items[id].size;
    return interner->bytes.items + interner->entries.items[id].at;
}
