#include "store/archive.h"

#include <fcntl.h>
#include <sys/file.h>

#include "store/folder.h"
#include "store/window_compression.h"
#include "util/clock.h"
#include "util/text.h"

/* A folder's ctime misses changes made while we write to it, and changes to a file's size. */
#define FULL_SCAN_INTERVAL (USEC_PER_SEC * 6 * 60 * 60)

struct archive *archive_new(const struct policy *policy) {
    struct archive *archive = NEW(struct archive);
    archive->policy = *policy;
    archive->fd = -1;
    return archive;
}

static void archive_close(struct archive *archive) {
    window_compression_free(TAKE(archive->compression));
    VECTOR_FOREACH (folder, &archive->folders)
        inventory_free(*folder);
    VECTOR_CLEAR(&archive->folders);
    closep(&archive->fd);
}

void archive_free(struct archive *archive) {
    if (!archive)
        return;
    evictions_log(&archive->evictions);
    archive_close(archive);
    free(archive);
}

void archive_set_policy(struct archive *archive, const struct policy *policy) {
    /* A folder that was passed over as someone's copy may be a target's now. */
    VECTOR_FOREACH (folder, &archive->folders)
        if (!policy_find(&archive->policy, (*folder)->name) &&
            policy_find(policy, (*folder)->name)) {
            (*folder)->scanned = false;
            incidents_clear(&(*folder)->incidents);
        }
    archive->scan_all |= policy->group != archive->policy.group;
    archive->policy = *policy;
}

static bool is_still_at_path(const struct archive *archive) {
    struct stat held;
    struct stat named;
    return fstat(archive->fd, &held) == 0 && stat(archive->policy.path, &named) == 0 &&
           held.st_dev == named.st_dev && held.st_ino == named.st_ino;
}

static void share(struct archive *archive, int folder_fd) {
    if (folder_share(folder_fd, archive->policy.group) < 0)
        archive->group_refused = true;
}

int archive_open(struct archive *archive, struct error *error) {
    if (archive->fd >= 0 && is_still_at_path(archive))
        return 0;
    archive->replaced |= archive->fd >= 0;
    archive_close(archive);

    const char *path = archive->policy.path;
    CLEANUP(closep) int fd = folder_create_path(path);
    if (fd < 0)
        return error_set(error, fd, "cannot open or create %s: %s", path, strerror(-fd));
    /* On the directory itself, as a lock file could be deleted. NFS cannot lock a directory;
     * there we go without, which is safe since no file is ever overwritten. */
    if (flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
        return error_set(error, -EBUSY,
                         "another stackd is already writing to %s; stop it, or set another "
                         "output_dir",
                         path);
    archive->fd = take_fd(&fd);
    share(archive, archive->fd);
    return 0;
}

struct inventory *archive_find(const struct archive *archive, const char *name) {
    VECTOR_FOREACH (folder, &archive->folders)
        if (text_equal((*folder)->name, name))
            return *folder;
    return NULL;
}

static struct inventory *find_or_add(struct archive *archive, const char *name) {
    if (!archive_find(archive, name))
        VECTOR_PUSH(&archive->folders, inventory_new(name));
    return archive_find(archive, name);
}

static void find_new_folders(struct archive *archive) {
    CLEANUP(closedirp) DIR *entries = NULL;
    if (folder_list(archive->fd, &entries) < 0)
        return;
    for (const struct dirent *entry; (entry = readdir(entries));)
        if ((entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN) &&
            config_name_is_valid(entry->d_name))
            find_or_add(archive, entry->d_name);
}

void archive_refresh(struct archive *archive) {
    uint64_t now = clock_now(CLOCK_MONOTONIC);
    bool full_scan = archive->scan_all || now - archive->last_full_scan >= FULL_SCAN_INTERVAL;
    if (full_scan)
        archive->last_full_scan = now;
    archive->scan_all = false;

    share(archive, archive->fd);
    find_new_folders(archive);
    for (size_t i = archive->folders.count; i-- > 0;) {
        struct inventory *folder = archive->folders.items[i];
        if (full_scan)
            folder->changed = folder->incidents.changed = (struct timespec){0};
        CLEANUP(closep) int fd = folder_open(archive->fd, folder->name);
        if (fd < 0 || inventory_refresh(folder, fd, &archive->policy) < 0) {
            inventory_free(folder);
            VECTOR_SWAP_REMOVE(&archive->folders, i);
        } else {
            incidents_refresh(&folder->incidents, fd, folder->name, &archive->policy);
        }
    }
}

static int write_into(struct archive *archive, int fd, const struct window *window, bool compress) {
    struct inventory *folder = find_or_add(archive, window->target);
    share(archive, fd);
    /* A folder that cannot be read is no reason to lose the window. */
    bool is_current = inventory_refresh(folder, fd, &archive->policy) >= 0;

    struct written_window written;
    struct write_options options = {compress, archive->policy.group};
    int r = window->incident ? incidents_write(&folder->incidents, fd, window, options, &written)
                             : window_write(fd, window, options, &written);
    if (is_current)
        inventory_note_change(folder, fd);
    if (r < 0)
        return r;
    if (!window->incident)
        inventory_add(folder, written.stem, written.bytes, !compress);
    archive->group_refused |= written.group_refused;
    return 0;
}

int archive_write(struct archive *archive, const struct window *window, bool compress,
                  struct error *error) {
    CLEANUP(closep)
    int fd =
        config_name_is_valid(window->target) ? folder_create(archive->fd, window->target) : -EINVAL;
    int r = fd < 0 ? fd : write_into(archive, fd, window, compress);
    if (r >= 0)
        return 0;
    bool is_no_folder = fd == -ENOTDIR || fd == -ELOOP;
    return error_set(error, r, "cannot write to %s/%s%s: %s", archive->policy.path, window->target,
                     fd >= 0 && window->incident ? "/" WINDOW_INCIDENTS_FOLDER : "",
                     is_no_folder ? "it is a file or a symbolic link, not a directory"
                                  : strerror(-r));
}
