#include "store/compress_oldest.h"

#include <string.h>
#include <sys/param.h>

#include "store/folder.h"
#include "store/retention.h"
#include "store/window_compression.h"
#include "util/clock.h"

enum {
    LEAST_BYTES_PER_STEP = 64 << 10 /* what its system calls are worth */
};

struct candidate {
    struct inventory *folder;
    struct stored_window *window; /* NULL if there is none */
};

static struct candidate oldest_plain(const struct archive *archive) {
    struct candidate oldest = {0};
    VECTOR_FOREACH (folder, &archive->folders) {
        struct stored_window *window = inventory_oldest_plain(*folder);
        if (window && (!oldest.window || window->second < oldest.window->second))
            oldest = (struct candidate){.folder = *folder, .window = window};
    }
    return oldest;
}

/* Returns 1 once the window is compressed. */
static int advance(struct archive *archive, int folder_fd, struct candidate next, uint64_t *work) {
    struct window_stem stem = stored_window_stem(next.window);
    if (archive->compression && !window_compression_is_of(archive->compression, folder_fd, stem))
        window_compression_free(TAKE(archive->compression));
    int r =
        archive->compression ? 0 : window_compression_new(folder_fd, stem, &archive->compression);
    if (r >= 0)
        r = window_compression_step(archive->compression, work);
    if (r <= 0)
        return r;

    uint64_t saved = 0;
    r = window_compression_commit(archive->compression, &saved);
    if (r < 0)
        return r;
    inventory_settle(next.folder, next.window, saved);
    return 1;
}

static int take_step(struct archive *archive, struct candidate next, uint64_t *work) {
    CLEANUP(closep) int fd = folder_open(archive->fd, next.folder->name);
    int r = fd < 0 ? fd : advance(archive, fd, next, work);
    if (r != 0)
        window_compression_free(TAKE(archive->compression));
    if (fd >= 0)
        inventory_note_change(next.folder, fd);
    return r;
}

/* It is tried again when its folder is next read. */
static void pass_over(const struct archive *archive, struct candidate next, int cause,
                      struct compress_report *report) {
    inventory_settle(next.folder, next.window, 0);
    if (cause != -ENODATA && cause != -ENOENT)
        report->result =
            error_set(&report->error, cause, "cannot compress %s/%s/%s: %s", archive->policy.path,
                      next.folder->name, window_stem_format(stored_window_stem(next.window)).text,
                      cause == -EBADMSG ? "its metadata is damaged" : strerror(-cause));
}

enum compress_outcome compress_oldest(struct archive *archive, uint64_t budget,
                                      struct compress_allowance allowance,
                                      struct compress_report *report) {
    uint64_t done = 0;
    while (retention_used(archive) > budget) {
        struct candidate next = oldest_plain(archive);
        if (!next.window)
            break;
        if (done >= allowance.bytes && clock_now(CLOCK_MONOTONIC) >= allowance.deadline)
            return COMPRESS_PAUSED;

        uint64_t work = 0;
        int r = take_step(archive, next, &work);
        if (r == -ENOSPC || r == -EDQUOT)
            return COMPRESS_NO_ROOM;
        if (r < 0)
            pass_over(archive, next, r, report);
        report->compressed += r > 0;
        done += MAX(work, LEAST_BYTES_PER_STEP);
    }
    window_compression_free(TAKE(archive->compression));
    return COMPRESS_DONE;
}

void compress_sample(const struct archive *archive, struct inventory *folder) {
    if (folder->plain_bytes <= 2 * folder->plain_bytes_sampled)
        return;
    const struct stored_window *window = inventory_typical_plain(folder);
    CLEANUP(closep) int fd = folder_open(archive->fd, folder->name);
    if (!window || fd < 0)
        return;
    uint64_t bytes = stored_window_bytes(window);
    uint64_t saved = window_compression_estimate(fd, stored_window_stem(window));
    folder->plain_saving = (double)MIN(saved, bytes) / (double)bytes;
    folder->plain_bytes_sampled = folder->plain_bytes;
}
