#include "util/time_format.h"

#include <stdio.h>

#include "util/clock.h"

struct tm time_break_down(uint64_t time, bool utc) {
    time_t second = (time_t)(time / USEC_PER_SEC);
    struct tm fields = {0};
    (utc ? gmtime_r : localtime_r)(&second, &fields);
    if (utc)
        fields.tm_zone = "UTC";
    return fields;
}

struct time_text time_format(uint64_t time, bool utc, const char *format) {
    struct tm fields = time_break_down(time, utc);
    struct time_text out = {0};
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
    strftime(out.text, sizeof(out.text), format, &fields);
#pragma GCC diagnostic pop
    return out;
}

struct time_text time_format_rfc3339(uint64_t time) {
    struct time_text out;
    snprintf(out.text, sizeof(out.text), "%.40s.%03uZ", time_format(time, true, "%FT%T").text,
             (unsigned)(time % USEC_PER_SEC / USEC_PER_MSEC));
    return out;
}
