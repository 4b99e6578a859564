#include "util/file.h"

#include <fcntl.h>

#include "util/vector.h"

enum {
    READ_STEP = 4096
};

int file_read_fd(int fd, size_t limit, char **data, size_t *size) {
    VECTOR(char) bytes = {0};
    for (;;) {
        VECTOR_RESERVE(&bytes, READ_STEP);
        ssize_t got = read(fd, bytes.items + bytes.count, bytes.capacity - bytes.count - 1);
        if (got == 0)
            break;
        if (got < 0 && errno == EINTR)
            continue;
        if (got < 0 || (bytes.count += (size_t)got) > limit) {
            int failure = got < 0 ? negative_errno() : -EFBIG;
            free(bytes.items);
            return failure;
        }
    }
    bytes.items[bytes.count] = '\0';
    *data = bytes.items;
    if (size)
        *size = bytes.count;
    return 0;
}

int file_read_at(int dir_fd, const char *path, size_t limit, char **data, size_t *size) {
    CLEANUP(closep) int fd = openat(dir_fd, path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    return fd < 0 ? negative_errno() : file_read_fd(fd, limit, data, size);
}

int file_write_all(int fd, const void *data, size_t size) {
    const char *rest = data;
    while (size > 0) {
        ssize_t written = write(fd, rest, size);
        if (written < 0 && errno == EINTR)
            continue;
        if (written < 0)
            return negative_errno();
        rest += written;
        size -= (size_t)written;
    }
    return 0;
}

int file_sync(int fd) {
    return fsync(fd) < 0 && errno != EINVAL ? negative_errno() : 0;
}
