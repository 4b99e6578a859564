/* stuck FILE: after one line of input, holds its own mmap_lock until the next.
 *
 * One thread faults on a page of a FUSE file whose server stays silent. Another then maps the file
 * again, which under direct I/O waits for that page with the lock held for writing.
 * FILE is an existing file to mount over, in a private mount namespace. */
#include "workload.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fuse.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/uio.h>

static void reply(int fuse, const struct fuse_in_header *request, int error, void *body,
                  size_t size) {
    struct fuse_out_header header = {sizeof header + size, error, request->unique};
    MUST(writev(fuse, (struct iovec[]){{&header, sizeof header}, {body, size}}, 2) > 0);
}

/* Returns at the first request to read, without an answer. */
static void serve(int fuse) {
    static struct fuse_in_header request[4096];
    struct fuse_init_out init = {.major = FUSE_KERNEL_VERSION, .minor = 31, .max_write = 4096};
    struct fuse_attr_out attributes = {.attr = {.ino = 1, .size = 4096, .mode = S_IFREG | 0444}};
    struct fuse_open_out opened = {.open_flags = FOPEN_DIRECT_IO};

    while (read(fuse, request, sizeof request) > 0 && request->opcode != FUSE_READ) {
        if (request->opcode == FUSE_INIT)
            reply(fuse, request, 0, &init, sizeof init);
        else if (request->opcode == FUSE_GETATTR)
            reply(fuse, request, 0, &attributes, sizeof attributes);
        else if (request->opcode == FUSE_OPEN)
            reply(fuse, request, 0, &opened, sizeof opened);
        else
            reply(fuse, request, -ENOSYS, NULL, 0);
    }
}

static int mount_fuse(const char *path) {
    char options[64];
    int fuse = open("/dev/fuse", O_RDWR);
    MUST(fuse >= 0);
    snprintf(options, sizeof options, "fd=%d,rootmode=100000,user_id=0,group_id=0", fuse);
    MUST(unshare(CLONE_NEWNS) == 0 && mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0);
    MUST(mount("stuck", path, "fuse", 0, options) == 0);
    return fuse;
}

static int file, read_has_begun[2];

static void *map_file(void) {
    return mmap(NULL, 4096, PROT_READ, MAP_PRIVATE, file, 0);
}

FRAME static void *hold_lock(void *unused) {
    char byte;
    MUST(read(read_has_begun[0], &byte, 1) == 1);
    name_thread("holder");
    say("holding");
    map_file();
    say("free again");
    return unused;
}

int main(int argc, char **argv) {
    MUST(argc == 2 && pipe(read_has_begun) == 0);
    int fuse = mount_fuse(argv[1]);
    if (fork() == 0) {
        serve(fuse);
        MUST(write(read_has_begun[1], "", 1) == 1);
        await_line();
        return 0;
    }
    close(fuse);

    file = open(argv[1], O_RDONLY);
    MUST(lseek(file, 0, SEEK_END) > 0); /* makes the kernel ask for the size */
    const char *page = map_file();
    start_thread(hold_lock, NULL);
    say("ready");
    await_line();
    MUST(access(page, F_OK) < 0); /* unlike a plain load, survives the server's end */
    for (;;)
        pause();
}
