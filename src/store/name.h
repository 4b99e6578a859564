/* The names of a window's files: STEM.json, and STEM.KIND.folded and STEM.seconds with or without
 * .gz; and of an incident's folder: STEM-TRIGGER. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "profile/kind.h"

#define WINDOW_FORMAT 1
#define WINDOW_INCIDENTS_FOLDER "incidents"
#define WINDOW_TEMPORARY_SUFFIX ".tmp"

/* "20261225T083000Z", or "20261225T083000Z_2" for the third window that starts in that second. */
struct window_stem {
    int64_t second; /* since the epoch */
    uint32_t sequence;
};

struct window_file {
    struct window_stem stem;
    bool metadata;
    enum profile_kind kind; /* of a profile */
    bool compressed;        /* unless metadata */
    bool seconds;
};

struct window_name {
    char text[64];
};

struct window_name window_stem_format(struct window_stem stem);
/* Oldest first. Unlike the names, puts _2 before _10. */
int window_stem_compare(struct window_stem a, struct window_stem b);

struct window_name window_file_format(const struct window_file *file);
/* Accepts exactly the names that window_file_format can give; else returns -EINVAL. */
int window_file_parse(const char *name, struct window_file *file);

struct temporary_name {
    char text[sizeof(struct window_name) + sizeof("." WINDOW_TEMPORARY_SUFFIX)];
};

/* The name that a file has until it is complete. */
struct temporary_name window_temporary_name(const struct window_file *file);
bool window_is_temporary(const char *name);

/* Returns what follows the stem and its dash, or NULL if `name` does not start with them. */
const char *incident_name_parse(const char *name, struct window_stem *stem);
