/* Charges the waits that are still open at a window's edge, as bpf/hooks/open_waits.h describes. A
 * thread's stack is remembered while it does not run, so a long sleep is walked once. */
#pragma once

#include "kernel/raw_sums.h"
#include "naming/binary_registry.h"
#include "util/pool.h"

struct open_waits;

/* The callee may take what `raw` holds. */
typedef void (*waits_charged_fn)(void *data, struct raw_sums *raw);

struct open_waits *open_waits_new(sd_event *loop, struct pool *pool, struct programs *programs,
                                  waits_charged_fn charged, void *data);
/* Free the pool first. */
void open_waits_free(struct open_waits *waits);

/* Charges the targets whose slots are `cutting`, and then calls `charged`, perhaps at once. A stuck
 * process delays that only briefly: its time is kept, with kernel stacks alone. */
void open_waits_charge(struct open_waits *waits);

/* Counts the binaries of the remembered stacks as used, so that they are not evicted. */
void open_waits_use_binaries(const struct open_waits *waits, struct binary_registry *registry);
