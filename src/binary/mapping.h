/* A read-only mapping of a file that cannot crash its reader. If the file shrinks or its disk
 * fails, the whole mapping turns into zeros. A NUL always follows its last byte. */
#pragma once

#include <stddef.h>
#include <sys/queue.h>

struct mapping {
    char *bytes;
    size_t size;
    LIST_ENTRY(mapping) link;
};

/* `mapping` must not move until it is closed. Takes over SIGBUS, and passes on other faults. */
int mapping_open(struct mapping *mapping, int fd, size_t size);
/* Does nothing to a zeroed one. */
void mapping_close(struct mapping *mapping);
