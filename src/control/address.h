#pragma once

#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

/* The config refuses a path that does not fit. */
static inline struct sockaddr_un control_address(const char *path) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);
    return address;
}
