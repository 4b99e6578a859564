/* A growing array. A zeroed one is empty. */
#pragma once

#include <stddef.h>

#include "util/alloc.h"

#define VECTOR(type)                                                                               \
    struct {                                                                                       \
        type *items; /* NOLINT(bugprone-macro-parentheses) */                                      \
        size_t count;                                                                              \
        size_t capacity;                                                                           \
    }

static inline void *vector_grow(void *items, size_t *capacity, size_t needed, size_t item_size) {
    if (items && needed <= *capacity)
        return items;
    *capacity = needed > *capacity * 2 ? needed : *capacity * 2;
    return xreallocarray(items, *capacity, item_size);
}

/* Makes room for `extra` more items. */
#define VECTOR_RESERVE(vector, extra)                                                              \
    ((vector)->items =                                                                             \
         vector_grow((vector)->items, &(vector)->capacity, (vector)->count + (extra),              \
                     sizeof(__typeof__(*(vector)->items))))

#define VECTOR_PUSH(vector, ...)                                                                   \
    (VECTOR_RESERVE(vector, 1), (vector)->items[(vector)->count] = (__VA_ARGS__),                  \
     (void)(vector)->count++)

/* Removes the item at `index`; the last one takes its place. */
#define VECTOR_SWAP_REMOVE(vector, index)                                                          \
    ((vector)->items[index] = (vector)->items[(vector)->count - 1], (void)(vector)->count--)

#define VECTOR_CLEAR(vector)                                                                       \
    (free((vector)->items), (vector)->items = NULL,                                                \
     (void)((vector)->count = (vector)->capacity = 0))

/* Declares `item` as a pointer to each item in turn. */
#define VECTOR_FOREACH(item, vector)                                                               \
    for (__typeof__(&*(vector)->items) item = (vector)->items; /* NOLINT(bugprone-macro-*) */      \
         (item) && (item) < (vector)->items + (vector)->count; (item)++)
