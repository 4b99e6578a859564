/* Pyroscope's default limits, from its pkg/validation. */
#pragma once

#include <string.h>

enum {
    /* Bytes are those of profile.proto before compression. */
    PYROSCOPE_BURST_BYTES = 2 << 20,
    PYROSCOPE_BYTES_PER_SECOND = 4 << 20,
    PYROSCOPE_MAX_SAMPLES = 16000,
    PYROSCOPE_MAX_DEPTH = 1000,
    PYROSCOPE_MAX_NAME_BYTES = 65535,
    PYROSCOPE_MAX_LABELS = 30,
    PYROSCOPE_MAX_LABEL_KEY_BYTES = 1024,
    PYROSCOPE_MAX_LABEL_VALUE_BYTES = 2048,
};

/* The length of the longest start of `text` that has at most `most` bytes and whole characters. */
static inline size_t length_within(const char *text, size_t most) {
    size_t length = strnlen(text, most);
    while (length > 0 && (text[length] & 0xc0) == 0x80)
        length--;
    return length;
}
