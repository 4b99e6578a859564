#include "profile/profile.h"

#include <math.h>
#include <string.h>

#include "profile/frame.h"
#include "profile/interner.h"

struct profile {
    struct interner names;
    struct interner stacks;
    VECTOR(double) weights;
    VECTOR(char) scratch;
};

struct profile *profile_new(void) {
    return NEW(struct profile);
}

void profile_free(struct profile *profile) {
    if (!profile)
        return;
    interner_clear(&profile->names);
    interner_clear(&profile->stacks);
    VECTOR_CLEAR(&profile->weights);
    VECTOR_CLEAR(&profile->scratch);
    free(profile);
}

uint32_t profile_frame(struct profile *profile, const char *name, size_t length) {
    if (length == 0)
        return interner_add(&profile->names, FRAME_UNKNOWN, strlen(FRAME_UNKNOWN));
    /* Sanitizing twice changes nothing, so a name that is already here needs none. */
    uint32_t known = interner_find(&profile->names, name, length);
    if (known != INTERNER_ABSENT)
        return known;
    VECTOR_RESERVE(&profile->scratch, length);
    frame_name_sanitize(memcpy(profile->scratch.items, name, length), length);
    return interner_add(&profile->names, profile->scratch.items, length);
}

size_t profile_frame_count(const struct profile *profile) {
    return profile->names.entries.count;
}

const char *profile_frame_name(const struct profile *profile, uint32_t frame) {
    return interner_get(&profile->names, frame, NULL);
}

size_t profile_add(struct profile *profile, const uint32_t *frames, size_t depth, double weight) {
    uint32_t index = interner_add(&profile->stacks, frames, depth * sizeof(*frames));
    if (index == profile->weights.count)
        VECTOR_PUSH(&profile->weights, weight);
    else
        profile->weights.items[index] += weight;
    return index;
}

void profile_add_weight(struct profile *profile, size_t index, double weight) {
    profile->weights.items[index] += weight;
}

bool profile_has_stack(const struct profile *profile, const uint32_t *frames, size_t depth) {
    return interner_find(&profile->stacks, frames, depth * sizeof(*frames)) != INTERNER_ABSENT;
}

size_t profile_bytes(const struct profile *profile) {
    return profile->names.bytes.count + profile->stacks.bytes.count;
}

size_t profile_stack_count(const struct profile *profile) {
    return profile->weights.count;
}

struct profile_stack profile_stack(const struct profile *profile, size_t index) {
    size_t size;
    const uint32_t *frames = interner_get(&profile->stacks, (uint32_t)index, &size);
    return (struct profile_stack){frames, size / sizeof(*frames), profile->weights.items[index]};
}

double profile_total(const struct profile *profile) {
    double total = 0;
    VECTOR_FOREACH (weight, &profile->weights)
        total += *weight;
    return total;
}

void profile_merge(struct profile *profile, const struct profile *other, double scale) {
    CLEANUP(freep) uint32_t *renumbered = xcalloc(profile_frame_count(other), sizeof(uint32_t));
    for (uint32_t frame = 0; frame < profile_frame_count(other); frame++) {
        size_t length;
        const char *name = interner_get(&other->names, frame, &length);
        renumbered[frame] = interner_add(&profile->names, name, length);
    }
    profile_merge_renumbered(profile, other, renumbered, scale);
}

void profile_merge_renumbered(struct profile *profile, const struct profile *other,
                              const uint32_t *renumbered, double scale) {
    VECTOR(uint32_t) frames = {0};
    for (size_t i = 0; i < profile_stack_count(other); i++) {
        struct profile_stack stack = profile_stack(other, i);
        VECTOR_RESERVE(&frames, stack.depth);
        for (size_t level = 0; level < stack.depth; level++)
            frames.items[level] = renumbered[stack.frames[level]];
        profile_add(profile, frames.items, stack.depth, stack.weight * scale);
    }
    VECTOR_CLEAR(&frames);
}

void profile_scale(struct profile *profile, double scale) {
    VECTOR_FOREACH (weight, &profile->weights)
        *weight *= scale;
}

void profile_round(struct profile *profile, double unit) {
    double exact = 0;
    double rounded = 0;
    VECTOR_FOREACH (weight, &profile->weights) {
        exact += *weight / unit;
        *weight = round(exact) - rounded;
        rounded += *weight;
    }
}
