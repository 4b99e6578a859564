/* dead_mount FILE WHEN: maps FILE as code, through a FUSE server that then stops answering.
 *
 * WHEN is "read" or "flush", for the first such request, or else the name of a file to appear. */
#include "fuse_file.h"

#include <stdbool.h>
#include <string.h>

static bool is_the_end(const struct fuse_in_header *request, const char *when) {
    if (strcmp(when, "read") == 0)
        return request->opcode == FUSE_READ;
    return strcmp(when, "flush") == 0 ? request->opcode == FUSE_FLUSH : access(when, F_OK) == 0;
}

static void serve(int fuse, int contents, const char *when) {
    static char bytes[1 << 20];
    uint64_t size = (uint64_t)lseek(contents, 0, SEEK_END);
    for (const struct fuse_in_header *request;
         (request = next_request(fuse)) && !is_the_end(request, when);) {
        const struct fuse_read_in *part = (const void *)(request + 1);
        if (request->opcode == FUSE_READ)
            reply(fuse, request, 0, bytes,
                  (size_t)pread(contents, bytes, part->size, (off_t)part->offset));
        else
            answer(fuse, request, size, 0);
    }
    say("silent");
}

int main(int argc, char **argv) {
    MUST(argc == 3);
    int contents = open(argv[1], O_RDONLY);
    MUST(contents >= 0);
    int fuse = mount_fuse(argv[1]);
    if (fork() == 0) {
        serve(fuse, contents, argv[2]);
    } else {
        close(fuse);
        int file = open(argv[1], O_RDONLY);
        MUST(lseek(file, 0, SEEK_END) > 0); /* makes the kernel ask for the size */
        MUST(mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, file, 0) != MAP_FAILED);
        say("ready");
    }
    for (;;)
        pause();
}
