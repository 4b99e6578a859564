#include "source/directory.h"

#include <ctype.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "util/text.h"

static bool is_directory(int dir_fd, const char *path) {
    struct stat status;
    return fstatat(dir_fd, path, &status, 0) == 0 && S_ISDIR(status.st_mode);
}

static int compare_stems(const void *a, const void *b) {
    return window_stem_compare(*(const struct window_stem *)a, *(const struct window_stem *)b);
}

static int compare_names(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static void add_entry(struct directory *folder, DIR *entries, const struct dirent *entry) {
    struct window_file file;
    bool of_window = window_file_parse(entry->d_name, &file) == 0;
    if (of_window && file.metadata)
        VECTOR_PUSH(&folder->stems, file.stem);
    else if (!of_window && entry->d_type != DT_REG && is_directory(dirfd(entries), entry->d_name))
        VECTOR_PUSH(&folder->subfolders, xstrdup(entry->d_name));
    else
        folder->other_files++;
}

int directory_scan(const char *path, struct directory *folder, struct error *error) {
    CLEANUP(closedirp) DIR *entries = opendir(path);
    if (!entries)
        return directory_access_error(error, negative_errno(), path);

    struct directory found = {0};
    const struct dirent *entry;
    while ((entry = readdir(entries)))
        if (entry->d_name[0] != '.')
            add_entry(&found, entries, entry);
    if (found.stems.count > 0)
        qsort(found.stems.items, found.stems.count, sizeof(*found.stems.items), compare_stems);
    if (found.subfolders.count > 0)
        qsort(found.subfolders.items, found.subfolders.count, sizeof(char *), compare_names);
    *folder = found;
    return 0;
}

void directory_clear(struct directory *folder) {
    VECTOR_FOREACH (name, &folder->subfolders)
        free(*name);
    VECTOR_CLEAR(&folder->subfolders);
    VECTOR_CLEAR(&folder->stems);
}

bool path_is_plain(const char *path, mode_t type) {
    struct stat status;
    return lstat(path, &status) == 0 && (status.st_mode & S_IFMT) == type;
}

char *directory_metadata_path(const char *path, struct window_stem stem) {
    return xasprintf("%s/%s.json", path, window_stem_format(stem).text);
}

int directory_access_error(struct error *error, int code, const char *path) {
    return error_set(error, code, "cannot read %s: %s%s", path, strerror(-code),
                     code == -EACCES ? "; join the group that owns it, or use sudo" : "");
}

bool source_is_bare_word(const char *word) {
    return isalnum((unsigned char)word[0]) && !strchr(word, '/');
}

static int explain_unknown_word(const char *output_dir, const char *word, struct error *error) {
    CLEANUP(directory_clear) struct directory folder = {0};
    if (directory_scan(output_dir, &folder, error) == -EACCES)
        return -EACCES;

    char targets[256] = "";
    size_t length = 0;
    VECTOR_FOREACH (name, &folder.subfolders)
        if (length < sizeof(targets))
            length += (size_t)snprintf(targets + length, sizeof(targets) - length, "%s%s",
                                       length ? ", " : "", *name);
    return error_set(error, -ENOENT, "%s is not a file, nor a target with windows in %s; %s%s",
                     word, output_dir, length ? "the targets there are " : "there are none yet",
                     targets);
}

int source_resolve(const char *output_dir, const char *source, char **path, struct error *error) {
    bool bare = output_dir && source_is_bare_word(source);
    CLEANUP(freep) char *target = bare ? xasprintf("%s/%s", output_dir, source) : NULL;
    if (bare && is_directory(AT_FDCWD, target)) {
        *path = TAKE(target);
        return 0;
    }
    if (!text_equal(source, "-") && access(source, F_OK) < 0)
        return bare ? explain_unknown_word(output_dir, source, error)
                    : directory_access_error(error, negative_errno(), source);

    *path = xstrdup(source);
    for (size_t end = strlen(*path); end > 1 && (*path)[end - 1] == '/'; end--)
        (*path)[end - 1] = '\0';
    return 0;
}
