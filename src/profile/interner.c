#include "profile/interner.h"

#include <string.h>
#include <xxhash.h>

enum {
    FIRST_SLOT_COUNT = 64
};

static void grow(struct interner *interner) {
    size_t count = interner->slot_count ? interner->slot_count * 2 : FIRST_SLOT_COUNT;
    struct interner_slot *slots = xcalloc(count, sizeof(*slots));
    for (size_t i = 0; i < interner->slot_count; i++) {
        if (!interner->slots[i].id_plus_one)
            continue;
        size_t at = interner->slots[i].hash & (count - 1);
        while (slots[at].id_plus_one)
            at = (at + 1) & (count - 1);
        slots[at] = interner->slots[i];
    }
    free(interner->slots);
    interner->slots = slots;
    interner->slot_count = count;
}

static void append(struct interner *interner, const void *data, size_t size) {
    size_t padded = (size + sizeof(uint32_t)) / sizeof(uint32_t) * sizeof(uint32_t);
    VECTOR_RESERVE(&interner->bytes, padded);
    char *copy = interner->bytes.items + interner->bytes.count;
    if (size)
        memcpy(copy, data, size);
    memset(copy + size, 0, padded - size);
    VECTOR_PUSH(&interner->entries, (struct interned){interner->bytes.count, (uint32_t)size});
    interner->bytes.count += padded;
}

/* The slot that holds the string, or the free one where it belongs. */
static struct interner_slot *probe(const struct interner *interner, const void *data, size_t size,
                                   uint32_t hash) {
    size_t mask = interner->slot_count - 1;
    size_t at = hash & mask;
    for (; interner->slots[at].id_plus_one; at = (at + 1) & mask) {
        if (interner->slots[at].hash != hash)
            continue;
        size_t known_size;
        const void *known =
            interner_get(interner, interner->slots[at].id_plus_one - 1, &known_size);
        if (known_size == size && (size == 0 || memcmp(known, data, size) == 0))
            break;
    }
    return &interner->slots[at];
}

uint32_t interner_add(struct interner *interner, const void *data, size_t size) {
    if (interner->entries.count >= interner->slot_count / 4 * 3)
        grow(interner);

    uint32_t hash = (uint32_t)XXH3_64bits(data, size);
    struct interner_slot *slot = probe(interner, data, size, hash);
    if (!slot->id_plus_one) {
        append(interner, data, size);
        *slot = (struct interner_slot){hash, (uint32_t)interner->entries.count};
    }
    return slot->id_plus_one - 1;
}

uint32_t interner_find(const struct interner *interner, const void *data, size_t size) {
    if (interner->slot_count == 0)
        return INTERNER_ABSENT;
    uint32_t id_plus_one =
        probe(interner, data, size, (uint32_t)XXH3_64bits(data, size))->id_plus_one;
    return id_plus_one ? id_plus_one - 1 : INTERNER_ABSENT;
}

void interner_clear(struct interner *interner) {
    VECTOR_CLEAR(&interner->bytes);
    VECTOR_CLEAR(&interner->entries);
    free(interner->slots);
    *interner = (struct interner){0};
}

size_t interner_bytes(const struct interner *interner) {
    return interner->bytes.count + interner->entries.count * sizeof(struct interned) +
           interner->slot_count * sizeof(struct interner_slot);
}
