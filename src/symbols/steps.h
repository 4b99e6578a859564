/* A map from every address to a value, stored as the places where the value changes. */
#pragma once

#include <stdint.h>

#include "util/vector.h"

/* `value` holds from `start` until the next step. 0 means nothing, as before the first step. */
struct step {
    uint32_t start;
    uint32_t value;
};

/* Where claims overlap, the one of highest priority counts. */
struct claim {
    uint32_t start;
    uint32_t end;
    uint32_t value;
    uint32_t priority;
};

typedef VECTOR(struct step) step_vector;
typedef VECTOR(struct claim) claim_vector;

/* Appends the steps that `claims` make, the last of them to 0, and empties `claims`. */
void steps_append(step_vector *steps, claim_vector *claims);

/* Puts in order what several calls appended, each for addresses of its own. */
void steps_sort(step_vector *steps);

/* The step in force at `address`. Stays inside the array even if that is out of order. */
struct step steps_find(const struct step *steps, size_t count, uint64_t address);
