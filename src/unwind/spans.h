/* Ranges of addresses, each with a value. A zeroed list is empty. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "util/vector.h"

struct span {
    uint64_t start;
    uint32_t size;
    uint32_t value;
};

struct spans {
    struct span *items;
    size_t count;
    size_t capacity;
};

static inline uint64_t span_end(const struct span *span) {
    return span->start + span->size;
}

/* Ignores a range that is empty, or 4 GiB long. */
static inline void spans_add(struct spans *spans, uint64_t start, uint64_t end, uint32_t value) {
    if (start < end && end - start <= UINT32_MAX)
        VECTOR_PUSH(spans, (struct span){start, (uint32_t)(end - start), value});
}

void spans_clear(struct spans *spans);
/* Makes the list ascending and disjoint, as all that follows expects. Of two spans that overlap,
 * the one that starts first keeps what they share. */
void spans_sort(struct spans *spans);

/* The number of spans that end at or before `address`. */
size_t spans_before(const struct spans *spans, uint64_t address);
/* The span that holds `address`, or NULL. */
const struct span *spans_find(const struct spans *spans, uint64_t address);

/* Both empty `other`, which need not be sorted, into `spans`. Where the two overlap, spans_fill
 * keeps what `spans` had and spans_override replaces it. */
void spans_fill(struct spans *spans, struct spans *other);
void spans_override(struct spans *spans, struct spans *other);
