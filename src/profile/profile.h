/* Stacks and their weights: the one type that the daemon and stackctl share.
 *
 * Frame names and stacks are each stored once, and numbered from 0. A stack lists frame numbers,
 * outermost first. What a weight counts is up to the owner. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "profile/dates.h"
#include "util/memory_budget.h"

#define PROFILE_NO_FRAME UINT32_MAX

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
/* The same without adding it, so perhaps PROFILE_NO_FRAME, which no stack has. */
uint32_t profile_find_frame(struct profile *profile, const char *name, size_t length);
size_t profile_frame_count(const struct profile *profile);
/* Valid until the next call of profile_frame. */
const char *profile_frame_name(const struct profile *profile, uint32_t frame);

/* Returns the stack's index. */
size_t profile_add(struct profile *profile, const uint32_t *frames, size_t depth, double weight);
void profile_add_weight(struct profile *profile, size_t index, double weight);
bool profile_has_stack(const struct profile *profile, const uint32_t *frames, size_t depth);
size_t profile_stack_count(const struct profile *profile);
struct profile_stack profile_stack(const struct profile *profile, size_t index);
double profile_total(const struct profile *profile);

/* Says when some of a stack's weight fell, as dates_add takes it; the weight does not change.
 * Dates follow a stack through all that is below. They are dropped when memory runs short, before
 * any stack is, so they may add up to less than the weight. */
void profile_date(struct profile *profile, size_t index, uint64_t from, uint64_t to, double weight);
/* Empty for a stack that has none. Valid until the profile next changes. */
const struct dates *profile_dates(const struct profile *profile, size_t index);
bool profile_has_dates(const struct profile *profile);
void profile_drop_dates(struct profile *profile);

/* Adds each stack of `other`, with its weight times `scale`. */
void profile_merge(struct profile *profile, const struct profile *other, double scale);

/* Charges the memory of an empty profile to `account`, until it is freed. */
void profile_charge_to(struct profile *profile, struct memory_account *account);
/* Whether it may grow. Stacks share their names in memory but not in a file, so the size of that is
 * bounded too. One that is charged to nobody always may. */
bool profile_has_room(const struct profile *profile, enum memory_purpose purpose);
/* As profile_merge, but stacks that find no room are added as lost, with their state. Room also
 * ends once the folded text has reached `text_limit`. */
void profile_merge_bounded(struct profile *profile, const struct profile *other, size_t text_limit);

/* Replaces each frame's name with what `rename` returns, which it frees. */
void profile_rename_frames(struct profile *profile, char *(*rename)(const char *name, void *data),
                           void *data);

/* As profile_merge, where frame n of `other` becomes frame renumbered[n]. */
void profile_merge_renumbered(struct profile *profile, const struct profile *other,
                              const uint32_t *renumbered, double scale);

void profile_scale(struct profile *profile, double scale);

/* Divides every weight by `unit` and makes it a whole number. Each remainder is carried to the next
 * stack, so the total is rounded once and many small stacks keep their share. Some may end at 0. */
void profile_round(struct profile *profile, double unit);
