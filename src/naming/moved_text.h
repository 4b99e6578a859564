/* Recognises text that a process has replaced with a copy, as on huge pages. All of this can block.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "bpf/abi/shared.h"

#define PROCESS_LINK_SIZE 64

/* Finds the part of the area from `start` to `end` that has the very code which one of the
 * process's binaries would have there. Fills in `text` but for its key, and puts the binary's link
 * in `link`, from the process's directory. */
bool moved_text_find(int process_fd, uint64_t start, uint64_t end, struct moved_text *text,
                     char link[PROCESS_LINK_SIZE]);
