/* The control socket in the file system, and who may use it. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "util/error.h"

enum control_rights {
    RIGHTS_NONE,
    RIGHTS_READ,
    RIGHTS_ALL,
};

#define NO_GROUP ((gid_t)-1)

struct listener {
    int fd;
    char *path;
    gid_t admin_group; /* stackd */
    gid_t reader_group;
};

/* Replaces a socket that a dead daemon left, but not that of a live one. */
int listener_open(struct listener *listener, const char *path, gid_t reader_group,
                  struct error *error);
void listener_set_readers(struct listener *listener, gid_t reader_group);
void listener_close(struct listener *listener);

enum control_rights listener_rights_of(const struct listener *listener, int client_fd);
