#pragma once

/* A function and 32 levels of inlining. Deeper levels are left out. */
#define SOURCE_MAX_FRAMES 33

struct source_frame {
    const char *function; /* NULL if unknown */
    const char *file;     /* NULL if unknown */
    unsigned line;
};
