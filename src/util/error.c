#include "util/error.h"

#include <stdarg.h>

#include "util/text.h"

void error_format(struct error *error, const char *format, ...) {
    if (!error)
        return;

    /* Through a copy, so that a caller can wrap the error's own text. */
    struct error formatted;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(formatted.text, sizeof(formatted.text), format, arguments);
    va_end(arguments);
    text_make_printable(formatted.text);
    *error = formatted;
}
