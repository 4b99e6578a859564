#include "formats/span.h"

#include <ctype.h>

#include "util/alloc.h"

struct span span_trim(struct span span) {
    while (span.length > 0 && isspace((unsigned char)span.text[span.length - 1]))
        span.length--;
    while (span.length > 0 && isspace((unsigned char)span.text[0]))
        span = (struct span){span.text + 1, span.length - 1};
    return span;
}

bool span_consists_of(struct span span, const char *characters) {
    for (size_t i = 0; i < span.length; i++)
        if (!span.text[i] || !strchr(characters, span.text[i]))
            return false;
    return span.length > 0;
}

struct span span_next_word(char **cursor) {
    char *start = *cursor + strspn(*cursor, SPAN_BLANKS);
    size_t length = strcspn(start, SPAN_BLANKS);
    *cursor = start + length;
    return (struct span){start, length};
}

char *span_take_line(struct span *text) {
    while (text->length > 0) {
        struct span line = {text->text, 0};
        while (line.length < text->length && *span_end(line) != '\n' && *span_end(line) != '\r')
            line.length++;
        size_t taken = line.length + (line.length < text->length);
        *text = (struct span){text->text + taken, text->length - taken};
        if (span_trim(line).length > 0)
            return xstrndup(line.text, line.length);
    }
    return NULL;
}

bool span_has_line(struct span text, bool (*test)(char *line)) {
    for (;;) {
        CLEANUP(freep) char *line = span_take_line(&text);
        if (!line)
            return false;
        if (test(line))
            return true;
    }
}
