/* Chooses which waits get a stack, and in the same way which pages of growth.
 *
 * A wait of a quantum or more is charged as it is. A shorter one is charged a quantum for each
 * random point that it passes, so each is chosen in proportion to its length, whatever the rhythm
 * of the waits, and a thread's total is never far off. */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

#include "bpf/abi/thread.h"
#include "bpf/abi/verifier.h"

#ifdef __bpf__
#include "bpf/abi/kernel_types.h"
static __always_inline __u64 random_below(__u64 limit) {
    return ((__u64)bpf_get_prandom_u32() << 32 | bpf_get_prandom_u32()) % limit;
}
#else /* a unit test runs this code too */
__u64 random_below(__u64 limit);
#endif

/* Whether meter_advance would do no more than shorten the way to the next point. */
static inline bool meter_has_room(const struct meter *meter, __u64 length, __u64 quantum) {
    return length < meter->to_point && length < quantum && meter->quantum == quantum;
}

static inline __attribute__((always_inline)) void meter_enter_quantum(struct meter *meter,
                                                                      __u64 quantum) {
    __u64 point = 1 + random_below(quantum);
    meter->to_point += meter->after_point + point;
    meter->after_point = quantum - point;
}

/* Starts at a random place in a quantum. */
static inline __attribute__((always_inline)) void meter_reset(struct meter *meter, __u64 quantum) {
    __u64 position = random_below(quantum);
    *meter = (struct meter){.quantum = quantum};
    meter_enter_quantum(meter, quantum);
    if (meter->to_point <= position)
        meter_enter_quantum(meter, quantum);
    meter->to_point -= position;
}

VERIFIED_ONCE __u64 meter_advance(struct meter *meter, __u64 length, __u64 quantum) {
    if (!meter || length >= quantum)
        return length;
    if (meter->quantum != quantum)
        meter_reset(meter, quantum);

    __u64 charged = 0;
    for (int i = 0; i < 2 && meter->to_point <= length; i++) {
        charged += quantum;
        meter_enter_quantum(meter, quantum);
    }
    meter->to_point -= length;
    return charged;
}
