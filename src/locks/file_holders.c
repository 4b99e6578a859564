#include "locks/file_holders.h"

#include <fcntl.h>

#include "process/procfs.h"
#include "util/compare.h"
#include "util/file.h"
#include "util/text.h"

enum {
    MAX_LOCKS_BYTES = 8 << 20,
    ONE_READ_BYTES = 4000,
    MAX_FDINFO_BYTES = 1 << 20,
    MAX_DESCRIPTORS = 200000,
    MAX_HELD = 1 << 16,
};

struct held {
    uint32_t pid;
    struct file_lock lock;
};

struct file_holders {
    const struct census_source *source;
    const struct census *host;
    file_lock_list listed; /* by inode */

    /* What descriptors have shown so far. */
    struct table searched; /* PIDs */
    VECTOR(struct held) held;
    size_t descriptors;
    bool has_searched_host;
    bool is_partial;
};

static int compare_inodes(const void *a, const void *b) {
    return COMPARE(((const struct file_lock *)a)->inode, ((const struct file_lock *)b)->inode);
}

/* Adds what /proc/locks has, and returns its size. */
static size_t read_list(file_lock_list *locks) {
    CLEANUP(freep) char *text = NULL;
    size_t size;
    if (file_read_at(AT_FDCWD, "/proc/locks", MAX_LOCKS_BYTES, &text, &size) < 0)
        return 0;
    file_locks_parse(text, locks);
    return size;
}

struct file_holders *file_holders_new(const struct census_source *source,
                                      const struct census *host) {
    struct file_holders *holders = NEW(struct file_holders);
    *holders = (struct file_holders){.source = source, .host = host};
    /* The kernel gives a page at a time, and skips a line if a lock goes in between. */
    if (read_list(&holders->listed) > ONE_READ_BYTES)
        read_list(&holders->listed);
    if (holders->listed.count > 0)
        qsort(holders->listed.items, holders->listed.count, sizeof(struct file_lock),
              compare_inodes);
    return holders;
}

void file_holders_free(struct file_holders *holders) {
    if (!holders)
        return;
    VECTOR_CLEAR(&holders->listed);
    VECTOR_CLEAR(&holders->held);
    table_clear(&holders->searched, NULL);
    free(holders);
}

/* Adds the locks that are held through the descriptor, and returns its inode, or 0. Unlike stat,
 * this asks no file system. */
static uint64_t read_descriptor(int process_fd, int fd, file_lock_list *locks) {
    char name[32];
    snprintf(name, sizeof(name), "fdinfo/%d", fd);
    CLEANUP(freep) char *text = NULL;
    if (file_read_at(process_fd, name, MAX_FDINFO_BYTES, &text, NULL) < 0)
        return 0;
    file_locks_parse(text, locks);
    return procfs_status_number(text, "ino", 0);
}

static void search_descriptor(struct file_holders *holders, uint32_t pid, int process_fd, int fd) {
    file_lock_list locks = {0};
    read_descriptor(process_fd, fd, &locks);
    VECTOR_FOREACH (lock, &locks)
        if (lock->class != FILE_LOCK_POSIX)
            VECTOR_PUSH(&holders->held, (struct held){.pid = pid, .lock = *lock});
    VECTOR_CLEAR(&locks);
}

static bool may_search(struct file_holders *holders) {
    holders->is_partial |= holders->descriptors >= MAX_DESCRIPTORS ||
                           holders->held.count >= MAX_HELD ||
                           !census_source_may_wait(holders->source);
    return !holders->is_partial;
}

static void search_process(struct file_holders *holders, uint32_t pid) {
    if (table_put(&holders->searched, pid, holders) || !may_search(holders))
        return;
    CLEANUP(closep) int process_fd = procfs_open_live_thread((pid_t)pid);
    int folder_fd =
        process_fd < 0 ? -1 : openat(process_fd, "fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    CLEANUP(closedirp) DIR *folder = folder_fd < 0 ? NULL : fdopendir(folder_fd);
    for (struct dirent *entry; folder && may_search(holders) && (entry = readdir(folder));) {
        /* Sockets and the like have no path, and an epoll's fdinfo is long. */
        char first;
        holders->descriptors++;
        if (readlinkat(folder_fd, entry->d_name, &first, 1) == 1 && first == '/')
            search_descriptor(holders, pid, process_fd, (int)strtol(entry->d_name, NULL, 10));
    }
}

static void search_host(struct file_holders *holders) {
    if (holders->has_searched_host)
        return;
    holders->has_searched_host = true;
    const struct sighting *thread;
    TABLE_FOREACH (thread, &holders->host->threads)
        search_process(holders, thread->pid);
}

/* The process that took the lock, if it still has it. Else the likeliest parent of those that do,
 * and the waiter's own only if there is no other. */
static uint32_t holder_of(struct file_holders *holders, const struct file_lock *lock,
                          uint32_t waiter) {
    if (lock->class == FILE_LOCK_POSIX)
        return lock->pid;
    if (lock->pid)
        search_process(holders, lock->pid);
    VECTOR_FOREACH (held, &holders->held)
        if (held->pid == lock->pid && file_lock_equal(&held->lock, lock))
            return held->pid;

    search_host(holders);
    uint32_t best = 0;
    VECTOR_FOREACH (held, &holders->held)
        if (file_lock_equal(&held->lock, lock) &&
            (!best || best == waiter || (held->pid != waiter && held->pid < best)))
            best = held->pid;
    return best;
}

static bool may_be_request(const struct file_lock *line, uint32_t pid,
                           const struct lock_wait *wait) {
    const struct file_lock *asked = &wait->request;
    return line->is_request && line->class == asked->class &&
           (line->class == FILE_LOCK_OFD || line->pid == pid) &&
           (!wait->knows_mode || line->exclusive == asked->exclusive) &&
           (!wait->knows_range || (line->start == asked->start && line->end == asked->end));
}

struct lines {
    const struct file_lock *items;
    size_t count;
};

static struct lines lines_of(const file_lock_list *listed, uint64_t inode) {
    size_t first = COUNT_LEADING(listed->count, i, listed->items[i].inode < inode);
    size_t end = COUNT_LEADING(listed->count, i, listed->items[i].inode <= inode);
    return (struct lines){.items = end > first ? listed->items + first : NULL,
                          .count = end - first};
}

/* The kernel's line has the device and the true range. It names no thread, so it must be the only
 * one that fits. */
static const struct file_lock *find_request(const struct lines *lines, uint32_t pid,
                                            const struct lock_wait *wait) {
    const struct file_lock *found = NULL;
    VECTOR_FOREACH (line, lines) {
        if (!may_be_request(line, pid, wait))
            continue;
        if (found && !file_lock_equal(found, line))
            return NULL;
        found = line;
    }
    return found;
}

/* An open file never waits for its own locks, and /proc/locks cannot tell them from their like. */
static bool may_be_own(const file_lock_list *own, const struct file_lock *lock,
                       const struct file_lock *request) {
    VECTOR_FOREACH (each, own)
        if (lock->class == request->class && file_lock_equal(each, lock))
            return true;
    return false;
}

struct file_holding file_holders_find(struct file_holders *holders, const struct sighting *waiter,
                                      const struct lock_wait *wait) {
    struct file_holding holding = {0};
    CLEANUP(closep) int thread_fd = procfs_open((pid_t)waiter->tid);
    if (thread_fd < 0)
        return holding;
    char link[32];
    snprintf(link, sizeof(link), "fd/%d", wait->fd);
    holding.path = procfs_read_link(thread_fd, link);
    if (holding.path)
        text_make_printable(holding.path);

    file_lock_list own = {0};
    struct lines lines = lines_of(&holders->listed, read_descriptor(thread_fd, wait->fd, &own));
    const struct file_lock *request = find_request(&lines, waiter->pid, wait);
    VECTOR_FOREACH (line, &lines) {
        if (!request || holding.pid)
            break;
        if (file_lock_blocks(line, request) && !may_be_own(&own, line, request)) {
            holding.lock = *line;
            holding.pid = holder_of(holders, line, waiter->pid);
        }
    }
    VECTOR_CLEAR(&own);
    return holding;
}

bool file_holders_are_partial(const struct file_holders *holders) {
    return holders->is_partial;
}

bool file_holders_is_sole(struct file_holders *holders, const struct file_holding *holding) {
    if (holding->lock.class == FILE_LOCK_POSIX)
        return true;
    search_host(holders);
    VECTOR_FOREACH (held, &holders->held)
        if (held->pid != holding->pid && file_lock_equal(&held->lock, &holding->lock))
            return false;
    return !holders->is_partial;
}
