#include "store/writer.h"

#include <fcntl.h>
#include <string.h>
#include <zlib.h>

#include "formats/folded_write.h"
#include "store/metadata.h"
#include "util/alloc.h"
#include "util/clock.h"
#include "util/failpoint.h"
#include "util/file.h"

enum {
    FILE_MODE = 0640,
    MAX_SEQUENCE = 9999,
    NAMES_PER_STEM = 1 + 2 * (PROFILE_KIND_COUNT + 1),
};

/* One try at writing a window under one stem. */
struct attempt {
    int folder_fd;
    const struct window *window;
    struct write_options options;
    struct written_window result;
    struct window_file files[PROFILE_KIND_COUNT + 2]; /* the metadata last */
    size_t created;
    size_t published;
};

/* Each name that a stem can have, from 0, the metadata, up to NAMES_PER_STEM. */
static struct window_name possible_name(struct window_stem stem, int index) {
    int kind = index ? (index - 1) / 2 : 0;
    struct window_file file = {.stem = stem,
                               .metadata = index == 0,
                               .kind = kind,
                               .compressed = index % 2 == 0,
                               .seconds = kind == PROFILE_KIND_COUNT};
    return window_file_format(&file);
}

static bool stem_is_taken(int folder_fd, struct window_stem stem) {
    struct stat status;
    for (int i = 0; i < NAMES_PER_STEM; i++)
        if (fstatat(folder_fd, possible_name(stem, i).text, &status, AT_SYMLINK_NOFOLLOW) == 0)
            return true;
    return false;
}

int window_delete(int folder_fd, struct window_stem stem) {
    int r = failpoint("store-delete");
    for (int i = 0; i < NAMES_PER_STEM && r >= 0; i++) {
        struct window_name name = possible_name(stem, i);
        struct stat status;
        if (fstatat(folder_fd, name.text, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
            S_ISREG(status.st_mode) && unlinkat(folder_fd, name.text, 0) < 0 && errno != ENOENT)
            r = negative_errno();
    }
    return r;
}

static int write_plain(void *fd, const void *bytes, size_t size) {
    return failpoint("store-write") ?: file_write_all(*(int *)fd, bytes, size);
}

static int write_gzip(void *stream, const void *bytes, size_t size) {
    return failpoint("store-write") ?: gzfwrite(bytes, 1, size, stream) ? 0 : negative_errno();
}

static int write_compressed(int fd, const struct profile *profile) {
    CLEANUP(closep) int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    gzFile stream = copy < 0 ? NULL : gzdopen(copy, "wb");
    if (!stream)
        return negative_errno();
    take_fd(&copy);
    int r = folded_write(profile, write_gzip, stream);
    return gzclose(stream) != Z_OK && r >= 0 ? negative_errno() : r;
}

static int write_content(int fd, const struct window *window, const struct window_file *file) {
    if (file->metadata) {
        CLEANUP(freep) char *text = metadata_format(window, file->stem, file->compressed);
        return text ? write_plain(&fd, text, strlen(text)) ?: write_plain(&fd, "\n", 1) : -EINVAL;
    }
    if (file->seconds)
        return write_plain(&fd, window->seconds.items, window->seconds.count);
    const struct profile *profile = window->profiles[file->kind];
    return file->compressed ? write_compressed(fd, profile)
                            : folded_write(profile, write_plain, &fd);
}

static int sync_file(int fd) {
    return failpoint("store-sync") ?: file_sync(fd);
}

static int create_file(int folder_fd, const char *name, gid_t group, bool *group_refused) {
    int r = failpoint("store-create");
    if (r < 0)
        return r;
    int fd = openat(folder_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, FILE_MODE);
    if (fd < 0)
        return negative_errno();
    if (group != (gid_t)-1 && fchown(fd, (uid_t)-1, group) < 0)
        *group_refused = true;
    fchmod(fd, FILE_MODE);
    return fd;
}

static int finish_file(int fd, uint64_t *bytes) {
    int r = sync_file(fd);
    struct stat status;
    if (r >= 0 && fstat(fd, &status) == 0)
        *bytes += file_footprint(&status);
    return r;
}

int text_file_write(int folder_fd, const char *name, const char *text, gid_t group,
                    uint64_t *bytes) {
    CLEANUP(closep) int fd = create_file(folder_fd, name, group, &(bool){false});
    return fd < 0 ? fd : write_plain(&fd, text, strlen(text)) ?: finish_file(fd, bytes);
}

static int write_temporary(struct attempt *attempt, struct window_file file) {
    CLEANUP(closep)
    int fd = create_file(attempt->folder_fd, window_temporary_name(&file).text,
                         attempt->options.group, &attempt->result.group_refused);
    if (fd < 0)
        return fd;
    attempt->files[attempt->created++] = file;
    return write_content(fd, attempt->window, &file) ?: finish_file(fd, &attempt->result.bytes);
}

static int rename_without_replacing(int folder_fd, const char *from, const char *to) {
    int r = failpoint("store-rename");
    if (r >= 0 && renameat2(folder_fd, from, folder_fd, to, RENAME_NOREPLACE) < 0)
        r = negative_errno();
    if (r != -EINVAL && r != -ENOSYS)
        return r;

    /* NFS lacks the flag but has links. Some FUSE file systems lack both; there, only
     * stem_is_taken stands guard. */
    if (linkat(folder_fd, from, folder_fd, to, 0) == 0) {
        unlinkat(folder_fd, from, 0);
        return 0;
    }
    return errno == EEXIST || renameat(folder_fd, from, folder_fd, to) < 0 ? negative_errno() : 0;
}

static int publish(struct attempt *attempt) {
    for (; attempt->published < attempt->created; attempt->published++) {
        const struct window_file *file = &attempt->files[attempt->published];
        /* After a power cut, too, metadata must mean that the profiles are there. */
        int r = file->metadata && attempt->published > 0 ? sync_file(attempt->folder_fd) : 0;
        if (r >= 0)
            r = rename_without_replacing(attempt->folder_fd, window_temporary_name(file).text,
                                         window_file_format(file).text);
        if (r < 0)
            return r;
    }
    /* Readers may have seen the window by now, so a failure here cannot take it back. */
    sync_file(attempt->folder_fd);
    return 0;
}

static void undo(const struct attempt *attempt) {
    for (size_t i = 0; i < attempt->created; i++) {
        if (i < attempt->published)
            unlinkat(attempt->folder_fd, window_file_format(&attempt->files[i]).text, 0);
        else
            unlinkat(attempt->folder_fd, window_temporary_name(&attempt->files[i]).text, 0);
    }
}

static int write_files(struct attempt *attempt) {
    struct window_file file = {attempt->result.stem, .compressed = attempt->options.compress};
    for (; file.kind < PROFILE_KIND_COUNT; file.kind++) {
        int r = attempt->window->profiles[file.kind] ? write_temporary(attempt, file) : 0;
        if (r < 0)
            return r;
    }
    struct window_file seconds = {.stem = file.stem, .compressed = true, .seconds = true};
    int r = attempt->window->seconds.count > 0 ? write_temporary(attempt, seconds) : 0;
    file.metadata = true;
    return r ?: write_temporary(attempt, file) ?: publish(attempt);
}

int window_write(int folder_fd, const struct window *window, struct write_options options,
                 struct written_window *written) {
    struct window_stem stem = {(int64_t)(window->start / USEC_PER_SEC), 0};
    for (; stem.sequence <= MAX_SEQUENCE; stem.sequence++) {
        if (stem_is_taken(folder_fd, stem))
            continue;
        struct attempt attempt = {folder_fd, window, options, {stem}};
        int r = write_files(&attempt);
        if (r >= 0) {
            *written = attempt.result;
            return 0;
        }
        undo(&attempt);
        if (r != -EEXIST)
            return r;
    }
    return -EEXIST;
}
