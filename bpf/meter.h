/* Chooses which waits get a stack, and in the same way which pages of growth. */
#pragma once

#include "threads.h"

/* A wait of a quantum or more is charged as it is. A shorter one is charged a quantum for each
 * random point that it passes, so each is chosen in proportion to its length, whatever the rhythm
 * of the waits, and a thread's total is never far off. */
static __always_inline __u64 meter_advance(struct meter *meter, __u64 length, __u64 quantum) {
    if (length >= quantum)
        return length;
    if (meter->point == 0 || meter->point > quantum || meter->position >= quantum) {
        meter->position = random_below(quantum);
        meter->point = 1 + random_below(quantum);
    }

    __u64 end = meter->position + length;
    __u64 charged = meter->position < meter->point && meter->point <= end ? quantum : 0;
    if (end >= quantum) {
        end -= quantum;
        meter->point = 1 + random_below(quantum);
        charged += meter->point <= end ? quantum : 0;
    }
    meter->position = end;
    return charged;
}
