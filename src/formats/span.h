/* Small things to do with pieces of a line. They leave the text as it is, so what they return need
 * not end at a NUL. */
#pragma once

#include <stdbool.h>
#include <string.h>

#include "formats/input.h"

#define SPAN_BLANKS " \t"
#define SPAN_DIGITS "0123456789"
#define SPAN_HEX_DIGITS SPAN_DIGITS "abcdef"

static inline struct span span_of(char *text) {
    return (struct span){text, strlen(text)};
}

static inline char *span_end(struct span span) {
    return span.text + span.length;
}

static inline bool span_equal(struct span span, const char *text) {
    return span.length == strlen(text) && memcmp(span.text, text, span.length) == 0;
}

struct span span_trim(struct span span);
/* False for an empty span. */
bool span_consists_of(struct span span, const char *characters);
/* The next run of anything but blanks, which is empty at the end. Moves `*cursor` past it. */
struct span span_next_word(char **cursor);

/* Takes the next line that is not blank from `*text`. Returns a copy, or NULL at the end. */
char *span_take_line(struct span *text);
/* Whether `test`, which may change the line that it is given, holds for any line of `text`. */
bool span_has_line(struct span text, bool (*test)(char *line));
