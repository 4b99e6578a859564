/* What is on disk for one target or folder, from names and metadata, and if asked from the
 * totals of its seconds. */
#pragma once

#include "source/second_rows.h"

struct incident {
    char *name;
    uint64_t start; /* 0 if its name does not say */
};

struct listing {
    char *name;
    char *path;
    size_t window_count;
    struct time_range found;
    VECTOR(struct incident) incidents;
    bool detailed;
    struct catalog catalog; /* has the windows only if detailed */
    second_row_list seconds;
};

/* A listing that is not `detailed` reads two metadata files, and ignores `range`. A folder that
 * does not exist is empty. */
int listing_load(struct listing *listing, const char *name, const char *path,
                 struct time_range range, bool detailed, const struct observer *observer,
                 struct error *error);
/* For a detailed listing of whole seconds: fills in `seconds`, and narrows `found` to them. */
void listing_load_seconds(struct listing *listing);
void listing_clear(struct listing *listing);

/* stackctl(1) lists the members. */
json_t *listing_to_json(const struct listing *listing);
