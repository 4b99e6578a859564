/* Picks allocations by Poisson sampling over bytes, and tells the daemon of those and their frees.
 * It waits for no lock and allocates nothing, so it is safe in any thread, after fork, and before
 * any constructor has run. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "preload/sampled.h"

#pragma GCC visibility push(hidden)

/* Unlike the other models, initial-exec never calls malloc. */
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))

/* Bytes until this thread's next sample. Counting an allocation always changes it. */
extern THREAD_LOCAL size_t picker_countdown;

void picker_countdown_expired(void *block, size_t size, const void *caller);
void picker_forget_if_sampled(void *block);

/* Always inlined, so that the return address is that of the function which the program called. */
__attribute__((always_inline)) static inline void picker_note_allocation(void *block, size_t size) {
    size += size == 0;
    if (__builtin_expect(size < picker_countdown, 1))
        picker_countdown -= size;
    else if (block)
        picker_countdown_expired(block, size, __builtin_return_address(0));
}

/* Call it before the block is freed: after that, another thread can get the same address. */
static inline void picker_note_free(void *block) {
    if (__builtin_expect(sampled_may_contain(block), 0))
        picker_forget_if_sampled(block);
}

#pragma GCC visibility pop
