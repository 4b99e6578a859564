/* Says what each stack holds at an edge. The kernel knows a held block's stack only by its hash,
 * so the table keeps the stacks that came with the allocations for as long as they hold any. */
#pragma once

#include "kernel/raw_sums.h"
#include "kind/heap/heap_programs.h"

struct held_stacks;

/* Does nothing until `programs` is loaded. Both arguments must outlive it. */
struct held_stacks *held_stacks_new(const struct heap_programs *programs,
                                    const struct control *control);
void held_stacks_free(struct held_stacks *held);

/* Asks the next drain for what a run holds, and what its processes that ended before `edge` held.
 */
void held_stacks_ask(struct held_stacks *held, uint32_t run, unsigned side, uint64_t edge);

/* The steps of a drain, in order. The last two block, and run on another thread. */
void held_stacks_begin(struct held_stacks *held);
/* Before the buffers are swapped, so that the drain has the stack of every block. */
void held_stacks_count(struct held_stacks *held);
/* Cuts the library's own frames out of the allocations in `raw`, and adds the answers. */
void held_stacks_answer(struct held_stacks *held, struct raw_sums *raw);
