/* Names of the running kernel's functions, its modules' included. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "util/base.h"

struct kallsyms;

/* Blocks. `path` is /proc/kallsyms outside tests. Fails with -EPERM if addresses are hidden. */
int kallsyms_load(const char *path, struct kallsyms **symbols);
void kallsyms_free(struct kallsyms *symbols);
DEFINE_CLEANUP(struct kallsyms, kallsyms_free)

#define KALLSYMS_NAME_SIZE 512

/* Returns the function's name without compiler suffixes such as .isra.0, or NULL if none is known
 * to hold `address`. The result lies in `buffer`. */
const char *kallsyms_name(const struct kallsyms *symbols, uint64_t address,
                          char buffer[KALLSYMS_NAME_SIZE]);
