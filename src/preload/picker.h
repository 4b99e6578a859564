/* Picks allocations by Poisson sampling over bytes, and tells the daemon of those and their frees.
 * It takes no lock and allocates nothing, so it is safe in any thread, after fork, and before any
 * constructor has run. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

/* Unlike the other models, initial-exec never calls malloc. */
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))

#define PICKER_CELL_BITS 18

/* Bytes until this thread's next sample. Counting an allocation always changes it. */
extern THREAD_LOCAL size_t picker_countdown;
/* How many sampled blocks have an address that hashes to each cell. */
extern uint8_t picker_cells[1 << PICKER_CELL_BITS];

void picker_countdown_expired(void *block, size_t size);
void picker_forget_if_sampled(void *block);

static inline size_t picker_cell_of(const void *block) {
    return (uintptr_t)block * UINT64_C(0x9e3779b97f4a7c15) >> (64 - PICKER_CELL_BITS);
}

static inline void picker_note_allocation(void *block, size_t size) {
    size += size == 0;
    if (__builtin_expect(size < picker_countdown, 1))
        picker_countdown -= size;
    else if (block)
        picker_countdown_expired(block, size);
}

/* Call it before the block is freed: after that, another thread can get the same address. */
static inline void picker_note_free(void *block) {
    if (__builtin_expect(__atomic_load_n(&picker_cells[picker_cell_of(block)], __ATOMIC_RELAXED),
                         0))
        picker_forget_if_sampled(block);
}

#pragma GCC visibility pop
