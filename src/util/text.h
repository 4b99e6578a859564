/* Small things to do with strings. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

static inline bool text_equal(const char *a, const char *b) {
    return strcmp(a, b) == 0;
}

/* What follows `prefix` in `text`, or NULL if it starts otherwise. */
static inline const char *text_after(const char *text, const char *prefix) {
    size_t length = strlen(prefix);
    return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

static inline const char *text_skip_spaces(const char *text) {
    return text + strspn(text, " ");
}

bool text_ends_with(const char *text, const char *suffix);

/* Cuts white space off the end, in place, and returns what follows that at the start. */
char *text_trim(char *text);

/* Replaces, in place, each byte of a control character or of invalid UTF-8 with '?'. */
void text_make_printable(char *text);
void text_make_bytes_printable(char *text, size_t length);
