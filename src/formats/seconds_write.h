/* Writes the file that says in which seconds the lines of a window's folded files fell. */
#pragma once

#include "formats/seconds.h"

typedef VECTOR(char) seconds_bytes;

/* Fills in the empty `file`, gzipped, for cpu, offcpu, wakers and any other sum that has dates.
 * `profiles` has whole weights, or NULL, for each kind; `step` is in seconds. It stays empty if
 * there is no such kind, or if it would be more than a reader takes. */
void seconds_write(struct profile *const profiles[PROFILE_KIND_COUNT], struct time_range window,
                   uint32_t step, seconds_bytes *file);
