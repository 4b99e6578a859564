#include "store/folder.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "util/alloc.h"
#include "util/failpoint.h"
#include "util/log.h"

enum {
    FOLDER_MODE = 0750,
    PARENT_MODE = 0755,
};

static int open_with(int parent_fd, const char *name, int flags) {
    int fd = openat(parent_fd, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC | flags);
    return fd < 0 ? negative_errno() : fd;
}

static int create_with(int parent_fd, const char *name, int flags, mode_t mode) {
    int r = failpoint("store-folder") ?: open_with(parent_fd, name, flags);
    if (r != -ENOENT)
        return r;
    if (mkdirat(parent_fd, name, mode) < 0)
        return errno == EEXIST ? open_with(parent_fd, name, flags) : negative_errno();

    /* Undo the umask. File systems that have no modes refuse, which does no harm. */
    int fd = open_with(parent_fd, name, O_NOFOLLOW);
    if (fd >= 0)
        fchmod(fd, mode);
    return fd;
}

int folder_create_path(const char *path) {
    int fd = create_with(AT_FDCWD, path, 0, FOLDER_MODE);
    if (fd != -ENOENT || !*path)
        return fd;

    CLEANUP(freep) char *parent = xstrdup(path);
    for (char *slash = parent; (slash = strchr(slash + 1, '/')) && slash[strspn(slash, "/")];) {
        *slash = '\0';
        CLEANUP(closep) int parent_fd = create_with(AT_FDCWD, parent, O_PATH, PARENT_MODE);
        if (parent_fd < 0)
            return parent_fd;
        *slash = '/';
    }
    return create_with(AT_FDCWD, path, 0, FOLDER_MODE);
}

int folder_open(int parent_fd, const char *name) {
    return open_with(parent_fd, name, O_NOFOLLOW);
}

int folder_create(int parent_fd, const char *name) {
    return create_with(parent_fd, name, O_NOFOLLOW, FOLDER_MODE);
}

int folder_share(int fd, gid_t group) {
    struct stat status;
    if (group == (gid_t)-1)
        return 0;
    if (fstat(fd, &status) < 0)
        return negative_errno();
    if (status.st_gid == group || status.st_uid != geteuid() || status.st_mode & S_IROTH)
        return 0;
    return fchown(fd, (uid_t)-1, group) < 0 ? negative_errno() : 0;
}

void folder_share_file(DIR *folder, const char *name, const struct stat *status, gid_t group) {
    if (group != (gid_t)-1 && status->st_gid != group && status->st_uid == geteuid() &&
        status->st_nlink == 1 &&
        fchownat(dirfd(folder), name, (uid_t)-1, group, AT_SYMLINK_NOFOLLOW) < 0)
        log_debug("cannot change the group of %s: %m", name);
}

bool folder_has_file(DIR *folder, const char *name, struct stat *status) {
    return fstatat(dirfd(folder), name, status, AT_SYMLINK_NOFOLLOW) == 0 &&
           S_ISREG(status->st_mode);
}

int folder_list(int fd, DIR **entries) {
    CLEANUP(closep) int own_fd = folder_open(fd, ".");
    if (own_fd < 0)
        return own_fd;
    DIR *opened = fdopendir(own_fd);
    if (!opened)
        return negative_errno();
    take_fd(&own_fd);
    *entries = opened;
    return 0;
}

bool folder_same(const char *a, const char *b) {
    struct stat first;
    struct stat second;
    return strcmp(a, b) == 0 || (stat(a, &first) == 0 && stat(b, &second) == 0 &&
                                 first.st_dev == second.st_dev && first.st_ino == second.st_ino);
}
