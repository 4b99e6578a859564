/* Divides max_memory among all that grows with the load. There is one budget for the process, and
 * any thread may use it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "util/base.h"

#define MEMORY_BUDGET_LEAST ((size_t)32 << 20)

enum memory_use {
    MEMORY_STACKS,  /* named ones, until their windows are written */
    MEMORY_BUFFERS, /* the kernel's two for raw stacks, and the copy that a drain makes */
    MEMORY_TABLES,
    MEMORY_HEAP_BLOCKS,
    MEMORY_JIT_NAMES, /* of one drain */
    MEMORY_REPLIES,
    MEMORY_BACKLOG,
    MEMORY_USE_COUNT,
};

/* Until this is called the budget is generous, as suits a recording that someone is watching. */
void memory_budget_set(size_t bytes, size_t targets);
size_t memory_budget(void);
size_t memory_share(enum memory_use use);
/* How many things of that size fit in the share, up to `most`. */
size_t memory_share_count(enum memory_use use, size_t size, size_t most);

/* What one target holds of MEMORY_STACKS. */
struct memory_account;

/* Both return a new reference. An account lasts as long as any does, so across reloads. */
struct memory_account *memory_account_of(const char *target);
struct memory_account *memory_account_ref(struct memory_account *account);
void memory_account_unref(struct memory_account *account);
DEFINE_CLEANUP(struct memory_account, memory_account_unref)

void memory_account_charge(struct memory_account *account, ptrdiff_t bytes);
void memory_account_charge_dates(struct memory_account *account, ptrdiff_t bytes);
size_t memory_account_held(const struct memory_account *account);

/* New stacks get half of the share, so that there is room to copy them into a window. Dates
 * never count against stacks, while stacks count against dates: those stop growing once both fill a
 * quarter of the share, and are dropped at half. Wakers stop a little before other stacks. */
enum memory_purpose {
    FOR_NEW_STACKS,
    FOR_NEW_WAKERS,
    FOR_COPIES,
    FOR_NEW_DATES,
    FOR_KEPT_DATES,
};

/* Half of the room is divided equally, and is each target's whatever the others do. The other half
 * goes to whoever comes first. */
bool memory_account_has_room(const struct memory_account *account, enum memory_purpose purpose);
