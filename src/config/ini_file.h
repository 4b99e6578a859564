/* Reads an INI file however an editor saved it: UTF-8 or UTF-16, any line ending, any indentation.
 */
#pragma once

#include "util/error.h"

#define INI_FILE_MAX_BYTES ((size_t)1 << 20)
#define INI_FILE_MAX_LINE ((size_t)64 << 10)

/* A callback that fails says why in `error`; the reader puts "FILE:LINE: " before that. */
struct ini_file_handler {
    /* `header` is what stood between the brackets, and may be changed. NULL ignores headers. */
    int (*section)(void *data, unsigned line, char *header, struct error *error);
    /* `rest` is the line after the '=', quotes and comment included: see syntax.h. */
    int (*setting)(void *data, unsigned line, const char *key, const char *rest,
                   struct error *error);
};

int ini_file_read(const char *path, const struct ini_file_handler *handler, void *data,
                  struct error *error);
