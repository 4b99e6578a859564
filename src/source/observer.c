#include "source/observer.h"

#include <stdarg.h>

#include "util/text.h"

void observer_warn(const struct observer *observer, const char *format, ...) {
    if (!observer->warn)
        return;
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof(message), format, arguments);
    va_end(arguments);
    text_make_printable(message);
    observer->warn(observer->data, message);
}
