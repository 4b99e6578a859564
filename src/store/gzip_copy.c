#include "store/gzip_copy.h"

#include <libdeflate.h>

#include "util/alloc.h"
#include "util/failpoint.h"
#include "util/file.h"

enum {
    PIECE_BYTES = 1 << 20,
    LEVEL = 6,
};

DEFINE_CLEANUP(struct libdeflate_compressor, libdeflate_free_compressor)

static ssize_t read_piece(int fd, char *piece) {
    ssize_t size = 0;
    for (ssize_t got; size < PIECE_BYTES && (got = read(fd, piece + size, PIECE_BYTES - size));) {
        if (got < 0 && errno != EINTR)
            return negative_errno();
        size += got > 0 ? got : 0;
    }
    return size;
}

int gzip_copy_piece(int from_fd, int to_fd, struct gzip_piece *piece) {
    CLEANUP(freep) char *plain = xreallocarray(NULL, PIECE_BYTES, 1);
    ssize_t size = read_piece(from_fd, plain);
    if (size < 0)
        return (int)size;
    CLEANUP(libdeflate_free_compressorp)
    struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(LEVEL);
    if (!compressor)
        return -ENOMEM;

    size_t room = libdeflate_gzip_compress_bound(compressor, (size_t)size);
    CLEANUP(freep) char *member = xreallocarray(NULL, room, 1);
    *piece = (struct gzip_piece){
        .plain_size = (size_t)size,
        .compressed_size = libdeflate_gzip_compress(compressor, plain, (size_t)size, member, room),
        .is_last = size < PIECE_BYTES,
    };
    if (to_fd < 0)
        return 0;
    return failpoint("compress-write") ?: file_write_all(to_fd, member, piece->compressed_size);
}
