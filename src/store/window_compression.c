#include "store/window_compression.h"

#include <fcntl.h>
#include <sys/param.h>

#include "store/folder.h"
#include "store/gzip_copy.h"
#include "store/metadata.h"
#include "store/writer.h"
#include "util/failpoint.h"
#include "util/file.h"
#include "util/json_value.h"
#include "util/text.h"
#include "util/vector.h"

struct window_compression {
    int folder_fd;
    struct window_file metadata_file;
    struct stat metadata_status;
    json_t *metadata;                 /* already lists the gzipped files */
    VECTOR(struct window_file) files; /* the plain ones */

    size_t finished; /* of `files` */
    int from_fd;
    int to_fd;
    uint64_t bytes_before;
    uint64_t bytes_after;
    bool has_temporaries;
    size_t published; /* gzipped files that have their names, but are not listed yet */
};

static struct window_file other_form(struct window_file file) {
    file.compressed = !file.compressed;
    return file;
}

static int stat_file(int folder_fd, struct window_file file, struct stat *status) {
    if (fstatat(folder_fd, window_file_format(&file).text, status, AT_SYMLINK_NOFOLLOW) < 0)
        return negative_errno();
    return S_ISREG(status->st_mode) ? 0 : -ENOENT;
}

static int open_file(int folder_fd, struct window_file file) {
    int fd = openat(folder_fd, window_file_format(&file).text,
                    O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    return fd < 0 ? negative_errno() : fd;
}

static int remove_file(int folder_fd, struct window_file file) {
    return unlinkat(folder_fd, window_file_format(&file).text, 0) < 0 ? negative_errno() : 0;
}

/* Returns whether any is large enough to shrink. */
static bool choose_files(struct window_compression *compression) {
    bool can_shrink = false;
    const char *kind;
    json_t *entry;
    json_object_foreach (json_object_get(compression->metadata, "profiles"), kind, entry) {
        struct window_file file;
        struct stat status;
        if (window_file_parse(json_text_of(entry, "file"), &file) < 0 || file.metadata ||
            file.compressed || window_stem_compare(file.stem, compression->metadata_file.stem) ||
            stat_file(compression->folder_fd, file, &status) < 0)
            continue;
        can_shrink |= status.st_size > SMALLEST_FOOTPRINT;
        VECTOR_PUSH(&compression->files, file);
        file.compressed = true;
        json_object_set_new(entry, "file", json_string(window_file_format(&file).text));
    }
    return can_shrink;
}

int window_compression_new(int folder_fd, struct window_stem stem,
                           struct window_compression **compression) {
    CLEANUP(window_compression_freep) struct window_compression *made = NEW(typeof(*made));
    *made = (struct window_compression){
        .folder_fd = folder_open(folder_fd, "."),
        .metadata_file = {.stem = stem, .metadata = true},
        .from_fd = -1,
        .to_fd = -1,
    };
    int r = made->folder_fd < 0 ? made->folder_fd
                                : stat_file(folder_fd, made->metadata_file, &made->metadata_status);
    if (r >= 0)
        r = metadata_load(folder_fd, window_file_format(&made->metadata_file).text,
                          &made->metadata);
    if (r < 0)
        return r;
    if (json_number_of(made->metadata, "format") != WINDOW_FORMAT || !choose_files(made))
        return -ENODATA;
    *compression = TAKE(made);
    return 0;
}

static void undo(const struct window_compression *compression) {
    int folder_fd = compression->folder_fd;
    for (size_t i = 0; i < compression->files.count; i++) {
        struct window_file file = other_form(compression->files.items[i]);
        if (i < compression->published)
            remove_file(folder_fd, file);
        else
            unlinkat(folder_fd, window_temporary_name(&file).text, 0);
    }
    unlinkat(folder_fd, window_temporary_name(&compression->metadata_file).text, 0);
}

void window_compression_free(struct window_compression *compression) {
    if (!compression)
        return;
    if (compression->has_temporaries)
        undo(compression);
    closep(&compression->from_fd);
    closep(&compression->to_fd);
    closep(&compression->folder_fd);
    json_decref(compression->metadata);
    VECTOR_CLEAR(&compression->files);
    free(compression);
}

bool window_compression_is_of(const struct window_compression *compression, int folder_fd,
                              struct window_stem stem) {
    struct stat status;
    return window_stem_compare(stem, compression->metadata_file.stem) == 0 &&
           stat_file(folder_fd, compression->metadata_file, &status) >= 0 &&
           status.st_dev == compression->metadata_status.st_dev &&
           status.st_ino == compression->metadata_status.st_ino;
}

static int create_temporary(struct window_compression *compression, struct window_file file) {
    struct temporary_name name = window_temporary_name(&file);
    int r = failpoint("compress-create");
    if (r < 0)
        return r;
    compression->has_temporaries = true;
    unlinkat(compression->folder_fd, name.text, 0);
    int fd =
        openat(compression->folder_fd, name.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return fd < 0 ? negative_errno() : fd;
}

/* Only root can keep another user as the owner. The group must stay, since it says who may read. */
static int copy_attributes(int fd, const struct stat *original) {
    struct stat status;
    if (fchown(fd, original->st_uid, original->st_gid) < 0 &&
        fchown(fd, (uid_t)-1, original->st_gid) < 0 &&
        (fstat(fd, &status) < 0 || status.st_gid != original->st_gid))
        return -EPERM;
    /* File systems that have no modes refuse, which does no harm. */
    fchmod(fd, original->st_mode & ACCESSPERMS);
    futimens(fd, (struct timespec[]){original->st_atim, original->st_mtim});
    return 0;
}

static int finish_temporary(struct window_compression *compression, int fd,
                            const struct stat *original) {
    struct stat status;
    int r = copy_attributes(fd, original) ?: failpoint("compress-sync") ?: file_sync(fd);
    if (r < 0 || fstat(fd, &status) < 0)
        return r < 0 ? r : negative_errno();
    compression->bytes_before += file_footprint(original);
    compression->bytes_after += file_footprint(&status);
    return 0;
}

static int begin_file(struct window_compression *compression) {
    struct window_file file = compression->files.items[compression->finished];
    compression->from_fd = open_file(compression->folder_fd, file);
    if (compression->from_fd < 0)
        return compression->from_fd;
    compression->to_fd = create_temporary(compression, other_form(file));
    return MIN(compression->to_fd, 0);
}

static int end_file(struct window_compression *compression) {
    CLEANUP(closep) int from_fd = take_fd(&compression->from_fd);
    CLEANUP(closep) int to_fd = take_fd(&compression->to_fd);
    struct stat original;
    compression->finished++;
    return fstat(from_fd, &original) < 0 ? negative_errno()
                                         : finish_temporary(compression, to_fd, &original);
}

int window_compression_step(struct window_compression *compression, uint64_t *bytes) {
    struct gzip_piece piece = {0};
    int r = compression->from_fd < 0 ? begin_file(compression) : 0;
    if (r >= 0)
        r = gzip_copy_piece(compression->from_fd, compression->to_fd, &piece);
    if (r >= 0 && piece.is_last)
        r = end_file(compression);
    *bytes = piece.plain_size;
    return r < 0 ? r : compression->finished == compression->files.count;
}

static int write_metadata(struct window_compression *compression) {
    CLEANUP(freep) char *text = json_dumps(compression->metadata, 0);
    if (!text)
        return -ENOMEM;
    CLEANUP(closep) int fd = create_temporary(compression, compression->metadata_file);
    if (fd < 0)
        return fd;
    int r = file_write_all(fd, text, strlen(text)) ?: file_write_all(fd, "\n", 1);
    return r ?: finish_temporary(compression, fd, &compression->metadata_status);
}

static int give_name(int folder_fd, struct window_file file) {
    int r = renameat(folder_fd, window_temporary_name(&file).text, folder_fd,
                     window_file_format(&file).text);
    return r < 0 ? negative_errno() : 0;
}

static int publish(struct window_compression *compression) {
    int folder_fd = compression->folder_fd;
    VECTOR_FOREACH (file, &compression->files) {
        int r = give_name(folder_fd, other_form(*file));
        if (r < 0)
            return r;
        compression->published++;
        r = failpoint("compress-renamed");
        if (r < 0)
            return r;
    }
    int r = file_sync(folder_fd) ?: failpoint("compress-switch");
    /* Replacing the metadata must not bring back a window that someone has just taken away. */
    if (r >= 0 &&
        !window_compression_is_of(compression, folder_fd, compression->metadata_file.stem))
        r = -ENOENT;
    return r ?: give_name(folder_fd, compression->metadata_file);
}

int window_compression_commit(struct window_compression *compression, uint64_t *saved) {
    int r = write_metadata(compression);
    if (r >= 0 && compression->bytes_after >= compression->bytes_before)
        r = -ENODATA;
    if (r >= 0)
        r = publish(compression);
    if (r < 0)
        return r;
    compression->has_temporaries = false;

    r = failpoint("compress-switched") ?: file_sync(compression->folder_fd);
    for (size_t i = 0; i < compression->files.count && r >= 0; i++)
        r = remove_file(compression->folder_fd, compression->files.items[i])
                ?: failpoint("compress-removed");
    *saved = compression->bytes_before - compression->bytes_after;
    return r;
}

static uint64_t estimate_saving(int folder_fd, struct window_file file) {
    CLEANUP(closep) int fd = open_file(folder_fd, file);
    struct stat status;
    struct gzip_piece piece;
    if (fd < 0 || fstat(fd, &status) < 0 || gzip_copy_piece(fd, -1, &piece) < 0 ||
        piece.plain_size == 0)
        return 0;
    double ratio = (double)piece.compressed_size / (double)piece.plain_size;
    uint64_t after = roundup((uint64_t)((double)status.st_size * ratio), SMALLEST_FOOTPRINT);
    return file_footprint(&status) - MIN(after, file_footprint(&status));
}

uint64_t window_compression_estimate(int folder_fd, struct window_stem stem) {
    CLEANUP(window_compression_freep) struct window_compression *compression = NULL;
    if (window_compression_new(folder_fd, stem, &compression) < 0 || !compression)
        return 0;
    uint64_t saved = 0;
    VECTOR_FOREACH (file, &compression->files)
        saved += estimate_saving(folder_fd, *file);
    return saved;
}

static bool is_listed(json_t *metadata, struct window_file file) {
    const char *kind;
    json_t *entry;
    json_object_foreach (json_object_get(metadata, "profiles"), kind, entry)
        if (text_equal(json_text_of(entry, "file"), window_file_format(&file).text))
            return true;
    return false;
}

void window_compression_tidy(int folder_fd, struct window_file file) {
    struct window_file twin = other_form(file);
    struct window_file metadata_file = {.stem = file.stem, .metadata = true};
    struct stat status;
    json_auto_t *metadata = NULL;
    if (stat_file(folder_fd, twin, &status) < 0 || stat_file(folder_fd, file, &status) < 0 ||
        metadata_load(folder_fd, window_file_format(&metadata_file).text, &metadata) < 0 ||
        is_listed(metadata, file) == is_listed(metadata, twin))
        return;
    /* The metadata may have been swapped in memory only. */
    if (file_sync(folder_fd) >= 0)
        remove_file(folder_fd, is_listed(metadata, file) ? twin : file);
}
