#include "naming/waker_stacks.h"

#include <string.h>

#include "naming/waker_context.h"
#include "util/clock.h"

/* How long a woken thread may wait for a CPU and still be sure to find its waker. */
#define KEEP_TIME (5 * USEC_PER_SEC)

void waker_stacks_clear(struct waker_stacks *wakers) {
    table_clear(&wakers->young, free);
    table_clear(&wakers->old, free);
    *wakers = (struct waker_stacks){0};
}

static void forget_old(struct waker_stacks *wakers, size_t room) {
    uint64_t now = clock_now(CLOCK_MONOTONIC);
    if (now - wakers->young_since < KEEP_TIME && wakers->young_bytes < room / 2)
        return;
    table_clear(&wakers->old, free);
    *wakers = (struct waker_stacks){.old = wakers->young, .young_since = now};
}

static void remember(struct waker_stacks *wakers, uint64_t key, const struct stack_header *stack) {
    if (table_get(&wakers->young, key))
        return;
    size_t bytes = stack_bytes(stack);
    table_put(&wakers->young, key, memcpy(xcalloc(1, bytes), stack, bytes));
    wakers->young_bytes += bytes;
}

/* Returns a sum that holds the stack, where all that prepares stacks for naming will find it. */
static struct sum recall(const struct waker_stacks *wakers, struct raw_sums *raw, uint64_t key) {
    const struct stack_header *stack =
        table_get(&wakers->young, key) ?: table_get(&wakers->old, key);
    return (struct sum){.charge = CHARGE_WAKER,
                        .stack_hash = key,
                        .stack_at = stack ? raw_sums_store(raw, stack, stack_words(stack))
                                          : RAW_SUMS_NO_STACK};
}

/* The table's values are places in raw->sums, plus one. */
static void note_place(struct table *places, const struct raw_sums *raw, size_t place) {
    table_put(places, raw->sums.items[place].stack_hash, (void *)(place + 1));
}

static void join(const struct waker_stacks *wakers, struct table *places, struct raw_sums *raw,
                 size_t place) {
    uint64_t key = raw->sums.items[place].waker;
    if (!table_get(places, key)) {
        struct sum recalled = recall(wakers, raw, key);
        VECTOR_PUSH(&raw->sums, recalled);
        note_place(places, raw, raw->sums.count - 1);
    }
    struct sum *sum = &raw->sums.items[place];
    sum->waker_at = raw->sums.items[(size_t)table_get(places, key) - 1].stack_at;
    const struct stack_header *stack = raw_sums_stack(raw, sum->waker_at);
    if (!stack || stack->kernel_words == 0)
        sum->waker = stack ? WAKER_UNKNOWN : WAKER_LOST;
}

void waker_stacks_join(struct waker_stacks *wakers, struct raw_sums *raw,
                       struct kernel_names *names, size_t room) {
    forget_old(wakers, room);
    struct table places = {0};
    size_t count = raw->sums.count;
    for (size_t i = 0; i < count; i++) {
        const struct sum *sum = &raw->sums.items[i];
        if (sum->charge != CHARGE_WAKER)
            continue;
        struct stack_header *stack = (struct stack_header *)&raw->storage.items[sum->stack_at];
        waker_settle_context(stack, names);
        remember(wakers, sum->stack_hash, stack);
        note_place(&places, raw, i);
    }
    for (size_t i = 0; i < count; i++)
        if (raw->sums.items[i].waker >= WAKER_FIRST_STACK)
            join(wakers, &places, raw, i);
    table_clear(&places, NULL);
}
