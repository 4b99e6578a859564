/* The parts of a process's or thread's frame. */
#pragma once

#include <stddef.h>

/* The length of "name" in "name/1234"; the whole length if the frame has no ID. */
size_t thread_name_length(const char *frame);

/* The pool that a thread belongs to: its name with no ID, and '*' for each counter. So the result
 * is also a glob for the pool's threads. The caller frees it. */
char *thread_name_group(const char *frame);
