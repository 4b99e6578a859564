/* Gzips a file in pieces, so that the work can stop after any one and memory stays small. Each
 * piece becomes a member of the gzip file, which all readers join. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct gzip_piece {
    size_t plain_size;
    size_t compressed_size;
    bool is_last;
};

/* Reads the next piece of `from_fd`, and writes it to `to_fd` unless that is negative. */
int gzip_copy_piece(int from_fd, int to_fd, struct gzip_piece *piece);
