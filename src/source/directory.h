/* One directory on disk, known only by the names in it. */
#pragma once

#include "store/name.h"
#include "util/error.h"
#include "util/vector.h"

struct directory {
    VECTOR(struct window_stem) stems; /* of the metadata files, oldest first */
    VECTOR(char *) subfolders;        /* sorted names */
    size_t other_files;               /* names that start with a dot do not count */
};

int directory_scan(const char *path, struct directory *folder, struct error *error);
void directory_clear(struct directory *folder);

/* Whether `path` is itself of `type`, such as S_IFDIR, and no link to such a thing. */
bool path_is_plain(const char *path, mode_t type);
/* stackd may compress a window at any moment. If `path` is a window's profile that has given way to
 * a .gz file, returns the path of that, which the caller frees; else NULL. */
char *path_since_compressed(const char *path);
/* The path of a window's metadata, which the caller frees. */
char *directory_metadata_path(const char *path, struct window_stem stem);
/* Says that `path` could not be read, with what to do if permission was denied. Returns `code`. */
int directory_access_error(struct error *error, int code, const char *path);

/* Whether `word` could be the name of a target, and so is more than a path. */
bool source_is_bare_word(const char *word);
/* The path that a SOURCE means, which the caller frees. `output_dir` may be NULL. */
int source_resolve(const char *output_dir, const char *source, char **path, struct error *error);
