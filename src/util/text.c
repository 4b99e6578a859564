#include "util/text.h"

#include <ctype.h>
#include <stdint.h>

bool text_ends_with(const char *text, const char *suffix) {
    size_t length = strlen(text);
    size_t suffix_length = strlen(suffix);
    return length >= suffix_length && text_equal(text + length - suffix_length, suffix);
}

char *text_trim(char *text) {
    size_t length = strlen(text);
    while (length > 0 && isspace((unsigned char)text[length - 1]))
        text[--length] = '\0';
    while (isspace((unsigned char)*text))
        text++;
    return text;
}

/* The length of the printable character that `bytes` starts with, or 0. */
static size_t printable_length(const unsigned char *bytes, size_t available) {
    if (bytes[0] < 0x80)
        return bytes[0] >= ' ' && bytes[0] != 0x7f;
    if (bytes[0] < 0xc2 || bytes[0] > 0xf4)
        return 0;

    size_t length = bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
    if (length > available)
        return 0;
    uint32_t code = bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (bytes[i] & 0x3f);
    }

    /* Two-byte characters below U+00A0 are the C1 controls, which terminals obey too. */
    static const uint32_t smallest[] = {[2] = 0xa0, [3] = 0x800, [4] = 0x10000};
    bool surrogate = code >= 0xd800 && code <= 0xdfff;
    bool splits_lines = code == 0x2028 || code == 0x2029;
    bool banned_in_xml = code == 0xfffe || code == 0xffff;
    bool valid = code >= smallest[length] && code <= 0x10ffff && !surrogate;
    return valid && !splits_lines && !banned_in_xml ? length : 0;
}

void text_make_bytes_printable(char *text, size_t length) {
    for (size_t at = 0; at < length;) {
        size_t step = printable_length((const unsigned char *)text + at, length - at);
        if (step == 0)
            text[at++] = '?';
        at += step;
    }
}

void text_make_printable(char *text) {
    text_make_bytes_printable(text, strlen(text));
}
