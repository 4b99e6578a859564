/* Thins the samples of places that allocate very often and free at once.
 *
 * Each sample costs the program microseconds, and a server may churn gigabytes a second through its
 * buffers. A few samples a second say as much about such a place. The odds depend only on the past,
 * so weighing a sample by them adds no bias, and two places that are taken for one lose nothing but
 * precision. */
#pragma once

#include <stdint.h>

#pragma GCC visibility push(hidden)

/* For a block that has been picked. Returns how many picks it stands for, or 0 to skip it. */
unsigned thinning_weigh(uint64_t place, void *block, uint64_t random);

#pragma GCC visibility pop
