/* Says what each stack holds at an edge. The kernel knows a held block's stack only by its hash,
 * so the ledger keeps the stacks that came with the allocations for as long as they hold any. */
#pragma once

#include "memory/memory_programs.h"
#include "sampler/harvest.h"

struct heap_ledger;

/* Does nothing until `programs` is loaded. Both arguments must outlive it. */
struct heap_ledger *heap_ledger_new(const struct heap_programs *programs,
                                    const struct control *control);
void heap_ledger_free(struct heap_ledger *ledger);

/* Asks the next drain for what a run holds, and what its processes that ended before `edge` held.
 */
void heap_ledger_ask(struct heap_ledger *ledger, uint32_t run, unsigned side, uint64_t edge);

/* The steps of a drain, in order. The last two block, and run on another thread. */
void heap_ledger_begin(struct heap_ledger *ledger);
/* Before the buffers are swapped, so that the drain has the stack of every block. */
void heap_ledger_count(struct heap_ledger *ledger);
/* Cuts the library's own frames out of the allocations in `harvest`, and adds the answers. */
void heap_ledger_answer(struct heap_ledger *ledger, struct harvest *harvest);
