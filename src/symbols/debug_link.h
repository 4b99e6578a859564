/* How one file asks for another: a binary for its debug file, or that for its dwz file. */
#pragma once

#include <stddef.h>

/* 64 bytes in hex, and room for the NUL. */
#define BUILD_ID_SIZE 136
#define DEBUG_MAX_CANDIDATES 12

/* Either part may be empty. */
struct debug_link {
    char build_id[BUILD_ID_SIZE];
    char name[512];
};

/* Open files that may be the one asked for. Nobody has looked at what they hold. */
struct debug_candidates {
    int fds[DEBUG_MAX_CANDIDATES];
    size_t count;
    size_t by_build_id; /* so many, at the front, were found by build ID and not by name */
};

void debug_candidates_clear(struct debug_candidates *candidates);
