/* Names for kernel frames, kept up with modules as they come and go. A zeroed one is valid. */
#pragma once

#include <stdbool.h>

#include "binary/kallsyms.h"

struct kernel_names {
    struct kallsyms *symbols;
    uint64_t modules_hash;
    bool loaded;
    bool missed;
    uint64_t reload_at;
    uint64_t reload_delay;
};

void kernel_names_clear(struct kernel_names *names);

/* Reads the symbols again if they may be out of date. Blocks. */
void kernel_names_refresh(struct kernel_names *names);

/* As kallsyms_name. */
const char *kernel_names_find(struct kernel_names *names, uint64_t address,
                              char buffer[KALLSYMS_NAME_SIZE]);

/* Whether this function, and all that it calls, is running only because of tracing. */
bool kernel_name_is_tracing(const char *name);
/* Whether a waiting thread is in this function only because it has just resumed. */
bool kernel_name_is_resuming(const char *name);
