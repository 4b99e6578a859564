/* Times, in microseconds since 1970, as text. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

/* In UTC, or else in the local zone. */
struct tm time_break_down(uint64_t time, bool utc);

struct time_text {
    char text[96];
};

/* With strftime's format. */
struct time_text time_format(uint64_t time, bool utc, const char *format);
/* "2026-12-25T08:30:00.000Z" */
struct time_text time_format_rfc3339(uint64_t time);
