#include "util/alloc.h"

#include <stdarg.h>
#include <string.h>

#include "util/log.h"

static void *or_exit(void *memory) {
    if (!memory) {
        log_error("out of memory");
        _exit(EXIT_FAILURE);
    }
    return memory;
}

void *xcalloc(size_t count, size_t size) {
    return or_exit(calloc(count ? count : 1, size ? size : 1));
}

void *xreallocarray(void *array, size_t count, size_t size) {
    return or_exit(reallocarray(array, count ? count : 1, size ? size : 1));
}

void *xmemdup(const void *data, size_t size) {
    void *copy = xreallocarray(NULL, size, 1);
    return size ? memcpy(copy, data, size) : copy;
}

char *xstrdup(const char *text) {
    return or_exit(strdup(text));
}

char *xstrndup(const char *text, size_t length) {
    return or_exit(strndup(text, length));
}

char *xasprintf(const char *format, ...) {
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return or_exit(length < 0 ? NULL : text);
}
