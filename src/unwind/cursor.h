/* Reads little-endian values from untrusted bytes. A read past the end gives zero and sets
 * `failed`, so a parser checks once, after a group of reads. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct cursor {
    const uint8_t *at;
    const uint8_t *end;
    bool failed;
};

static inline size_t cursor_left(const struct cursor *cursor) {
    return (size_t)(cursor->end - cursor->at);
}

static inline bool cursor_skip(struct cursor *cursor, uint64_t size) {
    if (size > cursor_left(cursor)) {
        cursor->at = cursor->end;
        cursor->failed = true;
    } else if (size > 0) {
        cursor->at += size;
    }
    return !cursor->failed;
}

/* A copy that starts `offset` bytes further on. */
static inline struct cursor cursor_from(struct cursor cursor, uint64_t offset) {
    cursor_skip(&cursor, offset);
    return cursor;
}

/* Consumes `size` bytes, and returns a cursor over them alone. */
static inline struct cursor cursor_take(struct cursor *cursor, uint64_t size) {
    const uint8_t *start = cursor->at;
    if (!cursor_skip(cursor, size))
        return (struct cursor){.failed = true};
    return (struct cursor){.at = start, .end = cursor->at};
}

/* `size` is 1, 2, 4 or 8. */
static inline uint64_t cursor_unsigned(struct cursor *cursor, size_t size) {
    const uint8_t *start = cursor->at;
    uint64_t value = 0;
    if (cursor_skip(cursor, size) && start)
        memcpy(&value, start, size);
    return value;
}

static inline int64_t cursor_signed(struct cursor *cursor, size_t size) {
    unsigned spare = (64 - 8 * (unsigned)size) % 64;
    return (int64_t)(cursor_unsigned(cursor, size) << spare) >> spare;
}

static inline uint8_t cursor_byte(struct cursor *cursor) {
    return (uint8_t)cursor_unsigned(cursor, 1);
}

/* Consumes the next byte only if it is `byte`. */
static inline bool cursor_accept(struct cursor *cursor, uint8_t byte) {
    return cursor_left(cursor) > 0 && *cursor->at == byte && cursor_skip(cursor, 1);
}

static inline uint64_t cursor_leb128(struct cursor *cursor, bool is_signed) {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = cursor_byte(cursor);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte & 0x80)
            continue;
        if (is_signed && (byte & 0x40) && shift + 7 < 64)
            value |= UINT64_MAX << (shift + 7);
        return value;
    }
    cursor_skip(cursor, UINT64_MAX);
    return 0;
}

static inline uint64_t cursor_uleb(struct cursor *cursor) {
    return cursor_leb128(cursor, false);
}

static inline int64_t cursor_sleb(struct cursor *cursor) {
    return (int64_t)cursor_leb128(cursor, true);
}
