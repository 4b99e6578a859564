/* The complete windows that overlap a time range, gathered from folders and single files. */
#pragma once

#include "source/observer.h"
#include "source/window_info.h"

typedef VECTOR(struct window_info) window_info_list;

struct catalog {
    /* Set by the caller, who zeroes the rest. */
    struct time_range range;
    bool with_modules;
    const struct observer *observer; /* hears of the windows that are skipped */
    bool refuse_links;

    window_info_list windows;
    /* If the range is one moment, a whole second: those that begin later in that second. Their
     * names, and lists of them, show them as beginning at that moment. */
    window_info_list latecomers;
    size_t skipped;
    struct time_range extent; /* of all windows that were come across, in the range or not */
    size_t other_files;
    size_t seconds_files;
};

/* Takes in subfolders too, as in HOST/TARGET/, but not those of incidents. */
int catalog_add_folder(struct catalog *catalog, const char *path, struct error *error);
/* Returns 1 if `path` is a window's metadata, or a folded file with its metadata beside it; then it
 * stands for all of the window, or for that one kind. So it does for a file of seconds,
 * which wildcards bring along, and which adds nothing. Returns 0 for any other file. */
int catalog_add_file(struct catalog *catalog, const char *path, struct error *error);
/* Sorts the windows, oldest first, and joins those that were added twice. Falls back if there are
 * none. */
void catalog_finish(struct catalog *catalog);
/* Adds the latecomers to the windows. Returns false if that adds none. */
bool catalog_fall_back(struct catalog *catalog);
void catalog_clear(struct catalog *catalog);

/* Whether its windows are of more than one host or target. */
bool catalog_is_mixed(const struct catalog *catalog);

/* Counts a window as skipped, and warns unless many were already. */
void catalog_skip(struct catalog *catalog, const char *path, const char *reason);
/* Why `name`, which was added, gave no windows. Returns -ENODATA. */
int catalog_explain_empty(const struct catalog *catalog, const char *name, bool utc,
                          struct error *error);

/* The type in a name such as STEM.offcpu.folded.gz, or NULL. `stem_length` may be NULL. */
const struct profile_type *type_in_file_name(const char *path, size_t *stem_length);
