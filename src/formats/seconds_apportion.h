/* Turns a stack's dates into whole numbers by the second that add up to its count exactly. */
#pragma once

#include "formats/seconds.h"

/* For the lines of one profile. Remainders fall on different seconds from one line to the next, so
 * that many small lines do not make a spike. */
struct apportioner {
    /* Set by the caller, who zeroes the rest. */
    struct time_range window;
    uint32_t step; /* in seconds */

    double undated; /* of the lines so far */
    uint64_t lines;
    uint64_t remainders;
    struct dates fitted;
    second_run_list runs;
};

/* Dates outside the window move to its nearest second. What they leave of `count` is spread over
 * the whole window. The runs are in order, none weighs 0, and they last until the next call. */
const second_run_list *apportion(struct apportioner *apportioner, const struct dates *dates,
                                 uint64_t count);
void apportioner_clear(struct apportioner *apportioner);
