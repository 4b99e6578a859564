/* The set of sampled blocks that have yet to be freed. It takes no lock and allocates nothing. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

#define SAMPLED_CELL_BITS 18
#define SAMPLED_CELLS_PER_REGION 256

/* How many of the blocks have an address that hashes to each cell, and to each region of cells.
 * The regions fit in one page, so with a small heap most frees touch nothing else. */
extern uint8_t sampled_cells[1 << SAMPLED_CELL_BITS];
extern uint16_t sampled_regions[(1 << SAMPLED_CELL_BITS) / SAMPLED_CELLS_PER_REGION];

/* Returns false if there is no room. */
bool sampled_add(void *block);
/* Returns whether it was there. */
bool sampled_remove(const void *block);
bool sampled_contains(const void *block);

static inline size_t sampled_cell_of(const void *block) {
    return (uintptr_t)block * UINT64_C(0x9e3779b97f4a7c15) >> (64 - SAMPLED_CELL_BITS);
}

static inline bool sampled_may_contain(const void *block) {
    size_t cell = sampled_cell_of(block);
    return __atomic_load_n(&sampled_regions[cell / SAMPLED_CELLS_PER_REGION], __ATOMIC_RELAXED) &&
           __atomic_load_n(&sampled_cells[cell], __ATOMIC_RELAXED);
}

#pragma GCC visibility pop
