/* Puts one window's files into a folder: all of them or none, and never over another file. */
#pragma once

#include <sys/stat.h>

#include "store/name.h"
#include "store/window.h"

struct write_options {
    bool compress;
    gid_t group; /* (gid_t)-1 to leave it */
};

struct written_window {
    struct window_stem stem;
    uint64_t bytes;
    bool group_refused; /* the files are there, but not with the group asked for */
};

int window_write(int folder_fd, const struct window *window, struct write_options options,
                 struct written_window *written);

/* Writes a new file beside a window's, and adds its footprint to `bytes`. */
int text_file_write(int folder_fd, const char *name, const char *text, gid_t group,
                    uint64_t *bytes);

/* Deletes the window's regular files, metadata first. */
int window_delete(int folder_fd, struct window_stem stem);

/* What a file counts for against the disk limits. */
static inline uint64_t file_footprint(const struct stat *status) {
    uint64_t allocated = (uint64_t)status->st_blocks * 512;
    return allocated > (uint64_t)status->st_size ? allocated : (uint64_t)status->st_size;
}
