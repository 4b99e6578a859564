/* Where libstackd-heap.so is, and how a program gets it. */
#pragma once

#include <stdbool.h>

#include "preload/contract.h"
#include "util/error.h"

/* The one beside this program, as in a build directory, or else the installed one. The caller
 * frees it. */
char *heap_library_path(void);

/* Can block. */
bool heap_library_is_loaded(pid_t pid);

/* Puts it first in LD_PRELOAD, for the programs that this process goes on to run. */
int heap_library_preload(struct error *error);
