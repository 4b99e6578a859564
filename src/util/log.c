#include "util/log.h"

#include <stdarg.h>

#include "util/text.h"

static bool show_debug;

void log_set_verbose(bool verbose) {
    show_debug = verbose;
}

void log_message(int priority, const char *target, const char *format, ...) {
    if (priority == LOG_DEBUG && !show_debug)
        return;

    char message[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof(message), format, arguments);
    va_end(arguments);
    text_make_printable(message);

    fprintf(stderr, "%s: %s%s%s%s\n", program_invocation_short_name,
            priority == LOG_WARNING ? "warning: " : "", target ? target : "", target ? ": " : "",
            message);
}
