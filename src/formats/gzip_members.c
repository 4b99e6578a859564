#include "formats/gzip_members.h"

#include <libdeflate.h>
#include <stdbool.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "util/alloc.h"

enum {
    MAX_FILE_BYTES = 16 << 20,
    MAX_MEMBER_BYTES = 8 << 20, /* inflated */
    BEST_RATIO = 1032,          /* that deflate can reach */
    MAGIC_BYTES = 2,
};

struct gzip_members {
    struct libdeflate_decompressor *decompressor;
    int fd;
    size_t position;
    size_t size;
    char *data;
};

static bool has_magic(const char *data, size_t size) {
    return size >= MAGIC_BYTES && memcmp(data, "\x1f\x8b", MAGIC_BYTES) == 0;
}

struct gzip_members *gzip_members_new(int fd) {
    char magic[MAGIC_BYTES];
    struct stat status;
    if (pread(fd, magic, sizeof(magic), 0) != sizeof(magic) || !has_magic(magic, sizeof(magic)) ||
        fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) || status.st_size < MAGIC_BYTES ||
        status.st_size > MAX_FILE_BYTES || lseek(fd, 0, SEEK_CUR) != 0)
        return NULL;

    struct gzip_members *members = NEW(struct gzip_members);
    *members = (struct gzip_members){
        .decompressor = libdeflate_alloc_decompressor(),
        .fd = fd,
        .size = (size_t)status.st_size,
        .data = xreallocarray(NULL, (size_t)status.st_size, 1),
    };
    if (members->decompressor && pread(fd, members->data, members->size, 0) == status.st_size)
        return members;
    gzip_members_free(members);
    return NULL;
}

void gzip_members_free(struct gzip_members *members) {
    if (!members)
        return;
    libdeflate_free_decompressor(members->decompressor);
    free(members->data);
    free(members);
}

/* Like gzip, ignores whatever else follows the last member. */
size_t gzip_members_room(const struct gzip_members *members) {
    size_t left = members->size - members->position;
    return has_magic(members->data + members->position, left)
               ? MIN(left * BEST_RATIO, MAX_MEMBER_BYTES)
               : 0;
}

ssize_t gzip_members_next(struct gzip_members *members, char *text) {
    size_t consumed;
    size_t size;
    if (libdeflate_gzip_decompress_ex(members->decompressor, members->data + members->position,
                                      members->size - members->position, text,
                                      gzip_members_room(members), &consumed,
                                      &size) != LIBDEFLATE_SUCCESS) {
        lseek(members->fd, (off_t)members->position, SEEK_SET);
        return -EBADMSG;
    }
    members->position += consumed;
    return (ssize_t)size;
}
