/* Whole reads and writes. */
#pragma once

#include <stddef.h>

/* Reads to the end into a new buffer with a NUL after it. Past `limit` bytes, fails with -EFBIG.
 * `size` may be NULL. */
int file_read_fd(int fd, size_t limit, char **data, size_t *size);
int file_read_at(int dir_fd, const char *path, size_t limit, char **data, size_t *size);

int file_write_all(int fd, const void *data, size_t size);
/* fsync, which succeeds on a file system that has no such thing. */
int file_sync(int fd);
