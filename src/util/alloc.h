/* Allocation that ends the program when memory runs out.
 *
 * With overcommit, a small allocation fails only where nothing else would work either. A size that
 * comes from input must be checked against a limit before it gets here. */
#pragma once

#include <stddef.h>

#include "util/base.h"

#define ALLOCATES __attribute__((returns_nonnull, warn_unused_result))

ALLOCATES void *xcalloc(size_t count, size_t size);
ALLOCATES void *xreallocarray(void *array, size_t count, size_t size);
ALLOCATES void *xmemdup(const void *data, size_t size);
ALLOCATES char *xstrdup(const char *text);
ALLOCATES char *xstrndup(const char *text, size_t length);
ALLOCATES char *xasprintf(const char *format, ...) PRINTF(1, 2);

#define NEW(type) ((type *)xcalloc(1, sizeof(type)))
