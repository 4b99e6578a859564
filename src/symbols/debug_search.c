#include "symbols/debug_search.h"

#include <elf.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdarg.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "process/procfs.h"
#include "util/alloc.h"
#include "util/text.h"

#define DEBUG_DIR "/usr/lib/debug"

enum {
    HOST = -1,
    OPEN_ATTEMPTS = 8,
};

struct search_progress {
    const struct debug_search *search;
    struct debug_candidates *found;
    struct stat seen[DEBUG_MAX_CANDIDATES];
};

void debug_candidates_clear(struct debug_candidates *candidates) {
    for (size_t i = 0; i < candidates->count; i++)
        closep(&candidates->fds[i]);
    *candidates = (struct debug_candidates){0};
}

bool build_id_is_valid(const char *text) {
    size_t length = strspn(text, "0123456789abcdef");
    return text[length] == '\0' && length >= 4 && length < BUILD_ID_SIZE;
}

/* With O_PATH, since merely opening a FIFO or a device can block or act. */
static int locate(int root_fd, const char *path) {
    if (root_fd == HOST)
        return open(path, O_PATH | O_CLOEXEC);

    struct open_how how = {.flags = O_PATH | O_CLOEXEC,
                           .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
    for (int attempt = 0; attempt < OPEN_ATTEMPTS; attempt++) {
        int fd = (int)syscall(SYS_openat2, root_fd, path, &how, sizeof(how));
        if (fd >= 0 || errno != EAGAIN) /* a rename anywhere on the host disturbs ".." */
            return fd;
    }
    return -1;
}

static int open_if_elf(int path_fd) {
    CLEANUP(closep) int fd = procfs_reopen(path_fd);
    char magic[SELFMAG];
    if (fd < 0 || pread(fd, magic, SELFMAG, 0) != SELFMAG || memcmp(magic, ELFMAG, SELFMAG) != 0)
        return -1;
    return take_fd(&fd);
}

static bool is_acceptable(const struct search_progress *progress, const struct stat *status) {
    for (size_t i = 0; i < progress->found->count; i++)
        if (progress->seen[i].st_dev == status->st_dev &&
            progress->seen[i].st_ino == status->st_ino)
            return false;
    uid_t owner = progress->search->owner;
    /* Files of /proc have no size, and reading some of them consumes what they hold. */
    return S_ISREG(status->st_mode) && status->st_size >= (off_t)sizeof(Elf32_Ehdr) &&
           (owner == DEBUG_ANY_OWNER || status->st_uid == owner || status->st_uid == 0);
}

PRINTF(3, 4)
static void try_path(struct search_progress *progress, int root_fd, const char *format, ...) {
    char path[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(path, sizeof(path), format, arguments);
    va_end(arguments);
    struct debug_candidates *found = progress->found;
    if (length >= PATH_MAX || found->count == DEBUG_MAX_CANDIDATES)
        return;

    CLEANUP(closep) int path_fd = locate(root_fd, path);
    struct stat status;
    if (path_fd < 0 || fstat(path_fd, &status) < 0 || !is_acceptable(progress, &status))
        return;
    int fd = open_if_elf(path_fd);
    if (fd < 0)
        return;
    progress->seen[found->count] = status;
    found->fds[found->count++] = fd;
}

static void try_build_id_tree(struct search_progress *progress, int root_fd, const char *prefix,
                              const char *dir, const char *id) {
    try_path(progress, root_fd, "%s%s/.build-id/%.2s/%s.debug", prefix, dir, id, id + 2);
}

static void search_by_build_id(struct search_progress *progress, const char *id) {
    for (const char *const *dir = progress->search->dirs; dir && *dir; dir++) {
        try_build_id_tree(progress, HOST, *dir, "", id);
        try_build_id_tree(progress, HOST, *dir, DEBUG_DIR, id);
        try_path(progress, HOST, "%s/%s/debuginfo", *dir, id);
    }
    if (progress->search->root_fd != HOST)
        try_build_id_tree(progress, progress->search->root_fd, "", DEBUG_DIR, id);
    try_build_id_tree(progress, HOST, "", DEBUG_DIR, id);
}

static void search_trusted_dirs(struct search_progress *progress, const char *name) {
    const char *below = text_after(name, DEBUG_DIR "/");
    for (const char *const *dir = progress->search->dirs; dir && *dir; dir++) {
        try_path(progress, HOST, "%s/%s", *dir, name);
        if (below)
            try_path(progress, HOST, "%s/%s", *dir, below);
    }
}

static void search_by_name(struct search_progress *progress, const char *name) {
    int root_fd = progress->search->root_fd;
    const char *binary = progress->search->binary_path;
    const char *slash = binary ? strrchr(binary, '/') : NULL;
    CLEANUP(freep) char *standard = NULL;

    search_trusted_dirs(progress, name);
    if (name[0] == '/') {
        standard = xstrdup(name);
    } else if (slash) {
        int dir_length = (int)(slash - binary);
        try_path(progress, root_fd, "%.*s/%s", dir_length, binary, name);
        try_path(progress, root_fd, "%.*s/.debug/%s", dir_length, binary, name);
        standard = xasprintf(DEBUG_DIR "%.*s/%s", dir_length, binary, name);
    } else {
        return;
    }
    try_path(progress, root_fd, "%s", standard);
    /* A container chose this name, so of the host it may see only the debug files. */
    if (text_after(standard, DEBUG_DIR "/") && !strstr(standard, "/../"))
        try_path(progress, HOST, "%s", standard);
}

void debug_search_run(const struct debug_search *search, const struct debug_link *link,
                      struct debug_candidates *found) {
    *found = (struct debug_candidates){0};
    struct search_progress progress = {.search = search, .found = found};
    if (memchr(link->build_id, '\0', sizeof(link->build_id)) && build_id_is_valid(link->build_id))
        search_by_build_id(&progress, link->build_id);
    found->by_build_id = found->count;
    if (memchr(link->name, '\0', sizeof(link->name)) && link->name[0])
        search_by_name(&progress, link->name);
}
