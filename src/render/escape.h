/* Writes text so that it stays text. It must already be printable, as frame names are. */
#pragma once

#include <stdio.h>

/* For HTML and SVG, in an element or an attribute. */
void escape_markup(FILE *stream, const char *text, size_t length);
/* A JSON string, with its quotes, that is also safe inside a script element. */
void escape_json(FILE *stream, const char *text);
/* For the inside of a quoted Graphviz label. */
void escape_dot(FILE *stream, const char *text, size_t length);

/* How many bytes the first `count` characters of `text` take. */
size_t utf8_prefix_length(const char *text, size_t count);
