/* Writes a profile as folded stacks: "outermost;...;innermost 42", sorted bytewise by stack.
 *
 * Each weight is rounded on its own, and stacks that come to 0 are left out: call profile_round
 * first if weights may be fractions. */
#pragma once

#include "profile/profile.h"

/* Takes the next piece of the text. Returns 0 or a negative errno, which ends the writing. */
typedef int (*folded_sink_fn)(void *data, const void *bytes, size_t size);

int folded_write(const struct profile *profile, folded_sink_fn sink, void *data);
int folded_write_stream(const struct profile *profile, FILE *stream);

/* The index of each line's stack, in the order in which they are written. The caller frees it. */
uint32_t *folded_order(const struct profile *profile, size_t *count);
