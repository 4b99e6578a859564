#include "preload/sampled.h"

enum {
    CELLS_PER_BUCKET = 16,
    BUCKETS = (1 << SAMPLED_CELL_BITS) / CELLS_PER_BUCKET,
    WAYS = 64,
};

uint8_t sampled_cells[1 << SAMPLED_CELL_BITS];
uint16_t sampled_regions[(1 << SAMPLED_CELL_BITS) / SAMPLED_CELLS_PER_REGION];

/* A bucket's slots lie far apart, so that only as many ways as are needed ever become resident. */
static const void *slots[WAYS][BUCKETS];
static uint64_t ways_taken[BUCKETS];

static void count(size_t cell, int change) {
    __atomic_fetch_add(&sampled_cells[cell], change, __ATOMIC_RELAXED);
    __atomic_fetch_add(&sampled_regions[cell / SAMPLED_CELLS_PER_REGION], change, __ATOMIC_RELAXED);
}

bool sampled_add(void *block) {
    size_t cell = sampled_cell_of(block);
    size_t bucket = cell / CELLS_PER_BUCKET;
    for (uint64_t taken = 0; taken != UINT64_MAX;) {
        int way = __builtin_ctzll(~taken);
        taken = __atomic_fetch_or(&ways_taken[bucket], UINT64_C(1) << way, __ATOMIC_ACQUIRE);
        if (taken >> way & 1)
            continue;
        __atomic_store_n(&slots[way][bucket], block, __ATOMIC_RELAXED);
        count(cell, 1);
        return true;
    }
    return false;
}

/* Returns -1 if the block is not there. */
static int way_of(const void *block, size_t bucket) {
    uint64_t taken = block ? __atomic_load_n(&ways_taken[bucket], __ATOMIC_RELAXED) : 0;
    for (; taken != 0; taken &= taken - 1)
        if (__atomic_load_n(&slots[__builtin_ctzll(taken)][bucket], __ATOMIC_RELAXED) == block)
            return __builtin_ctzll(taken);
    return -1;
}

bool sampled_contains(const void *block) {
    return way_of(block, sampled_cell_of(block) / CELLS_PER_BUCKET) >= 0;
}

bool sampled_remove(const void *block) {
    size_t cell = sampled_cell_of(block);
    size_t bucket = cell / CELLS_PER_BUCKET;
    int way = way_of(block, bucket);
    if (way < 0)
        return false;
    __atomic_store_n(&slots[way][bucket], NULL, __ATOMIC_RELAXED);
    count(cell, -1);
    __atomic_fetch_and(&ways_taken[bucket], ~(UINT64_C(1) << way), __ATOMIC_RELEASE);
    return true;
}
