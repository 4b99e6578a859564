/* A FUSE file system of one file. */
#pragma once

#include "workload.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fuse.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/uio.h>

/* Mounts it over an existing file, in a private mount namespace. */
static inline int mount_fuse(const char *path) {
    char options[80];
    int fuse = open("/dev/fuse", O_RDWR);
    MUST(fuse >= 0);
    snprintf(options, sizeof options, "fd=%d,rootmode=100000,user_id=0,group_id=0,allow_other",
             fuse);
    MUST(unshare(CLONE_NEWNS) == 0 && mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0);
    MUST(mount("stuck", path, "fuse", 0, options) == 0);
    return fuse;
}

/* Valid until the next call. */
static inline const struct fuse_in_header *next_request(int fuse) {
    static struct fuse_in_header request[4096];
    return read(fuse, request, sizeof request) > 0 ? request : NULL;
}

/* It fails if whoever asked has been killed since. */
static inline void reply(int fuse, const struct fuse_in_header *request, int error, void *body,
                         size_t size) {
    struct fuse_out_header header = {sizeof header + size, error, request->unique};
    MUST(writev(fuse, (struct iovec[]){{&header, sizeof header}, {body, size}}, 2) > 0 ||
         errno == ENOENT);
}

/* Answers anything but a request to read. */
static inline void answer(int fuse, const struct fuse_in_header *request, uint64_t file_size,
                          uint32_t open_flags) {
    struct fuse_init_out init = {.major = FUSE_KERNEL_VERSION, .minor = 31, .max_write = 4096};
    struct fuse_attr_out attributes = {
        .attr = {.ino = 1, .size = file_size, .mode = S_IFREG | 0444}};
    struct fuse_open_out opened = {.open_flags = open_flags};

    if (request->opcode == FUSE_INIT)
        reply(fuse, request, 0, &init, sizeof init);
    else if (request->opcode == FUSE_GETATTR)
        reply(fuse, request, 0, &attributes, sizeof attributes);
    else if (request->opcode == FUSE_OPEN)
        reply(fuse, request, 0, &opened, sizeof opened);
    else /* after one ENOSYS, the kernel would never ask for a flush again */
        reply(fuse, request, request->opcode == FUSE_FLUSH ? 0 : -ENOSYS, NULL, 0);
}
