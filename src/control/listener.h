/* The control socket in the file system. Each of these blocks on that file system. */
#pragma once

#include "control/access.h"
#include "util/error.h"

/* Returns a descriptor. Replaces a socket that a dead daemon left, but not that of a live one. */
int listener_open(const char *path, struct error *error);
/* Lets those groups connect. */
void listener_share(const char *path, const struct control_groups *groups);
