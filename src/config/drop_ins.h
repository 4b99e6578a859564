/* The files that are read after a configuration file. */
#pragma once

#include "config/config.h"

/* Appends the *.conf in `path`.d, in byte order. The caller clears `paths` even on failure. */
int drop_ins_list(const char *path, string_list *paths, struct error *error);
