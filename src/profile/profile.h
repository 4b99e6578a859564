/* Stacks and their weights: the one type that the daemon and stackctl share.
 *
 * Frame names and stacks are each stored once, and numbered from 0. A stack lists frame numbers,
 * outermost first. What a weight counts is up to the owner. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "util/base.h"

struct profile;

struct profile_stack {
    const uint32_t *frames; /* valid until the profile next changes */
    size_t depth;
    double weight;
};

struct profile *profile_new(void);
void profile_free(struct profile *profile);
DEFINE_CLEANUP(struct profile, profile_free)

/* Returns the number of a frame. Every name passes through frame_name_sanitize here, so whatever
 * comes out of a profile is safe to write to a folded file or a terminal. */
uint32_t profile_frame(struct profile *profile, const char *name, size_t length);
size_t profile_frame_count(const struct profile *profile);
/* Valid until the next call of profile_frame. */
const char *profile_frame_name(const struct profile *profile, uint32_t frame);

/* Returns the stack's index. */
size_t profile_add(struct profile *profile, const uint32_t *frames, size_t depth, double weight);
void profile_add_weight(struct profile *profile, size_t index, double weight);
bool profile_has_stack(const struct profile *profile, const uint32_t *frames, size_t depth);
/* Of its names and stacks. */
size_t profile_bytes(const struct profile *profile);
size_t profile_stack_count(const struct profile *profile);
struct profile_stack profile_stack(const struct profile *profile, size_t index);
double profile_total(const struct profile *profile);

/* Adds each stack of `other`, with its weight times `scale`. */
void profile_merge(struct profile *profile, const struct profile *other, double scale);

/* The same, where frame n of `other` becomes frame renumbered[n]. */
void profile_merge_renumbered(struct profile *profile, const struct profile *other,
                              const uint32_t *renumbered, double scale);

void profile_scale(struct profile *profile, double scale);

/* Divides every weight by `unit` and makes it a whole number. Each remainder is carried to the next
 * stack, so the total is rounded once and many small stacks keep their share. Some may end at 0. */
void profile_round(struct profile *profile, double unit);
