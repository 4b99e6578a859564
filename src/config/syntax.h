/* Comments, quotes and commas in what follows a key's '='. */
#pragma once

#include "config/config.h"

#define SYNTAX_MAX_VALUE 4096

enum syntax {
    SYNTAX_WORD,  /* one value that never holds # or ; */
    SYNTAX_WORDS, /* such values, apart by commas or spaces */
    SYNTAX_TEXT,  /* one value that may hold anything */
    SYNTAX_TEXTS, /* such values, apart by commas */
};

/* Appends the values in `rest` to `values`, which the caller clears even on failure. */
int syntax_split(const char *rest, enum syntax syntax, string_list *values, struct error *error);

/* Strips, in place, one pair of straight or curly quotes from around `text`. */
char *syntax_unquote(char *text);

void string_list_clear(string_list *list);
bool string_list_equal(const string_list *a, const string_list *b);
