/* stuck FILE: after one line of input, holds its own mmap_lock until the next.
 *
 * One thread faults on a page of a FUSE file whose server stays silent. Another then maps the file
 * again, which under direct I/O waits for that page with the lock held for writing.
 * FILE is an existing file to mount over, in a private mount namespace. */
#include "fuse_file.h"

/* Returns at the first request to read, without an answer. */
static void serve(int fuse) {
    for (const struct fuse_in_header *request;
         (request = next_request(fuse)) && request->opcode != FUSE_READ;)
        answer(fuse, request, 4096, FOPEN_DIRECT_IO);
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
