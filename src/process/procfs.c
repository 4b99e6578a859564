#include "process/procfs.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <sys/syscall.h>

#include "util/alloc.h"
#include "util/clock.h"
#include "util/text.h"

/* Columns of a stat file, as proc(5) numbers them. */
enum {
    STAT_PARENT = 4,
    STAT_FLAGS = 9,
    STAT_USER = 14,
    STAT_SYSTEM = 15,
    STAT_CHILDREN_USER = 16,
    STAT_CHILDREN_SYSTEM = 17,
    STAT_STARTED = 22,
};

enum {
    STAT_BYTES = 1024, /* enough to reach the last of those */
    PF_KTHREAD = 0x00200000,
};

int procfs_open(pid_t pid) {
    char path[32];
    snprintf(path, sizeof(path), "/proc/%d", pid);
    int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return fd < 0 ? negative_errno() : fd;
}

static bool has_exited(int process_fd) {
    char byte;
    return readlinkat(process_fd, "exe", &byte, 1) < 0 && errno == ENOENT;
}

int procfs_open_live_thread(pid_t pid) {
    CLEANUP(closep) int fd = procfs_open(pid);
    if (fd < 0 || !has_exited(fd))
        return fd < 0 ? fd : take_fd(&fd);

    int tasks_fd = openat(fd, "task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    CLEANUP(closedirp) DIR *tasks = tasks_fd < 0 ? NULL : fdopendir(tasks_fd);
    for (struct dirent *entry; tasks && (entry = readdir(tasks));) {
        CLEANUP(closep) int thread_fd = procfs_open((pid_t)strtol(entry->d_name, NULL, 10));
        if (thread_fd >= 0 && !has_exited(thread_fd))
            return take_fd(&thread_fd);
    }
    return -ESRCH;
}

int procfs_reopen(int place) {
    char path[32];
    snprintf(path, sizeof(path), "/proc/self/fd/%d", place);
    /* Without O_NONBLOCK, another's lease on the file would hold the open up. */
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    return fd < 0 ? negative_errno() : fd;
}

/* Opening a device can have effects, so look first. */
int procfs_open_regular(int process_fd, const char *link) {
    CLEANUP(closep) int place = openat(process_fd, link, O_PATH | O_CLOEXEC);
    struct stat status;
    if (place < 0 || fstat(place, &status) < 0)
        return negative_errno();
    return S_ISREG(status.st_mode) ? procfs_reopen(place) : -ENODEV;
}

int procfs_open_in_root(int root_fd, const char *path, uid_t owner, struct stat *status) {
    struct open_how how = {.flags = O_PATH | O_CLOEXEC,
                           .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
    CLEANUP(closep) int place = (int)syscall(SYS_openat2, root_fd, path, &how, sizeof(how));
    if (place < 0 || fstat(place, status) < 0)
        return negative_errno();
    if (!S_ISREG(status->st_mode) || (status->st_uid != owner && status->st_uid != 0))
        return -EPERM;
    return procfs_reopen(place);
}

FILE *procfs_open_stream(int process_fd, const char *name) {
    CLEANUP(closep) int fd = openat(process_fd, name, O_RDONLY | O_CLOEXEC);
    FILE *stream = fd < 0 ? NULL : fdopen(fd, "r");
    if (stream)
        take_fd(&fd);
    return stream;
}

char *procfs_read_link(int process_fd, const char *name) {
    static const char deleted[] = " (deleted)";
    char path[PATH_MAX + 1];
    ssize_t length = readlinkat(process_fd, name, path, PATH_MAX);
    if (length < 0)
        return NULL;
    path[length] = '\0';
    return xstrndup(path, (size_t)length - (text_ends_with(path, deleted) ? strlen(deleted) : 0));
}

uint64_t procfs_clock_tick(void) {
    return USEC_PER_SEC / (uint64_t)sysconf(_SC_CLK_TCK);
}

int procfs_read_stat(int dir_fd, const char *path, struct procfs_stat *stat) {
    char text[STAT_BYTES];
    CLEANUP(closep) int fd = openat(dir_fd, path, O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? -1 : read(fd, text, sizeof(text) - 1);
    if (length < 0)
        return negative_errno();
    text[length] = '\0';

    /* The name may hold anything, parentheses and newlines too. */
    const char *name = strchr(text, '(');
    char *name_end = strrchr(text, ')');
    if (!name || !name_end || name_end < name || !name_end[1] || !name_end[2])
        return -EBADMSG;
    uint64_t columns[STAT_STARTED + 1];
    char *rest = name_end + strlen(") R");
    for (int column = STAT_PARENT; column <= STAT_STARTED; column++)
        columns[column] = strtoull(rest, &rest, 10);

    uint64_t tick = procfs_clock_tick();
    *stat = (struct procfs_stat){
        .state = name_end[2],
        .is_kernel_thread = columns[STAT_FLAGS] & PF_KTHREAD,
        .parent = (pid_t)columns[STAT_PARENT],
        .started = columns[STAT_STARTED] * tick,
        .cpu_time = (columns[STAT_USER] + columns[STAT_SYSTEM]) * tick,
        .children_cpu_time = (columns[STAT_CHILDREN_USER] + columns[STAT_CHILDREN_SYSTEM]) * tick,
    };
    snprintf(stat->name, sizeof(stat->name), "%.*s", (int)(name_end - name - 1), name + 1);
    return 0;
}

const char *procfs_status_field(const char *status, const char *key) {
    for (const char *line = status; *line; line += *line == '\n') {
        const char *rest = text_after(line, key);
        if (rest && *rest == ':')
            return rest + 1;
        line = strchrnul(line, '\n');
    }
    return NULL;
}

uint64_t procfs_status_number(const char *status, const char *key, unsigned column) {
    const char *rest = procfs_status_field(status, key);
    uint64_t number = 0;
    for (unsigned i = 0; rest && i <= column; i++) {
        rest += strspn(rest, " \t");
        if (*rest < '0' || *rest > '9')
            break;
        char *end;
        number = strtoull(rest, &end, 10);
        rest = end;
    }
    return number;
}

/* Reads a number that `terminator` follows. */
static bool take_number(const char **text, int base, char terminator, uint64_t *number) {
    char *end;
    *number = strtoull(*text, &end, base);
    if (end == *text || *end != terminator)
        return false;
    *text = end + 1;
    return true;
}

bool procfs_parse_mapping(const char *line, struct procfs_mapping *mapping) {
    enum {
        PERMISSIONS_WIDTH = sizeof("rwxp ") - 1
    };
    if (!take_number(&line, 16, '-', &mapping->start) ||
        !take_number(&line, 16, ' ', &mapping->end) ||
        strnlen(line, PERMISSIONS_WIDTH) < PERMISSIONS_WIDTH)
        return false;
    mapping->executable = line[2] == 'x';
    mapping->shared = line[3] == 's';
    line += PERMISSIONS_WIDTH;

    uint64_t major;
    uint64_t minor;
    if (!take_number(&line, 16, ' ', &mapping->offset) || !take_number(&line, 16, ':', &major) ||
        !take_number(&line, 16, ' ', &minor) || !take_number(&line, 10, ' ', &mapping->inode))
        return false;
    mapping->device = major << 12 ^ minor;
    mapping->path = line + strspn(line, " ");
    return true;
}
