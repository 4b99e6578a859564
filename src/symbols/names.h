/* A pool of strings, each stored once and known by its offset. A zeroed one is empty. */
#pragma once

#include <string.h>

#include "profile/interner.h"

/* Strings that come after this much are left out, so that offsets stay below 2^31. */
#define NAMES_MAX_SIZE (UINT32_C(1) << 30)

struct names {
    struct interner strings;
};

/* Returns 0, which stands for no name, only for an empty string or when the pool is full. */
static inline uint32_t names_add(struct names *names, const char *name) {
    struct interner *strings = &names->strings;
    if (strings->entries.count == 0)
        interner_add(strings, "", 0);
    if (strings->bytes.count > NAMES_MAX_SIZE)
        return 0;
    uint32_t id = interner_add(strings, name, strlen(name));
    return (uint32_t)strings->entries.items[id].at;
}

/* Valid until the next names_add. */
static inline const char *names_get(const struct names *names, uint32_t offset) {
    return offset ? names->strings.bytes.items + offset : NULL;
}

static inline void names_clear(struct names *names) {
    interner_clear(&names->strings);
}
