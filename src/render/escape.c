#include "render/escape.h"

#include <string.h>

/* Writes each byte that is in `special` as the replacement at the same place. */
static void write_replacing(FILE *stream, const char *text, size_t length, const char *special,
                            const char *const *replacements) {
    while (length > 0) {
        size_t plain = strcspn(text, special);
        if (plain >= length) {
            fwrite(text, 1, length, stream);
            return;
        }
        fwrite(text, 1, plain, stream);
        fputs(replacements[strchr(special, text[plain]) - special], stream);
        text += plain + 1;
        length -= plain + 1;
    }
}

void escape_markup(FILE *stream, const char *text, size_t length) {
    static const char *const entities[] = {"&lt;", "&gt;", "&amp;", "&quot;", "&#39;"};
    write_replacing(stream, text, length, "<>&\"'", entities);
}

void escape_json(FILE *stream, const char *text) {
    static const char *const escapes[] = {"\\u003c", "\\u003e", "\\u0026", "\\\"", "\\\\"};
    fputc('"', stream);
    write_replacing(stream, text, strlen(text), "<>&\"\\", escapes);
    fputc('"', stream);
}

void escape_dot(FILE *stream, const char *text, size_t length) {
    static const char *const escapes[] = {"&amp;", "\\\"", "\\\\"};
    write_replacing(stream, text, length, "&\"\\", escapes);
}

size_t utf8_prefix_length(const char *text, size_t count) {
    size_t length = 0;
    for (; count > 0 && text[length]; count--) {
        length++;
        while ((text[length] & 0xc0) == 0x80)
            length++;
    }
    return length;
}
