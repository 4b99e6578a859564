/* Says when a counter grew. Weights of one second share a mark, and a weight that finds no room for
 * one still counts, with no date. */
#pragma once

#include "bpf/abi/maps.h"

#define SECOND_NS 1000000000ULL

static __always_inline __u64 marks_per_buffer(void) {
    return (__u64)settings.counter_count * MARKS_PER_COUNTER;
}

static __always_inline struct mark *mark_at(__u32 buffer, __u64 place) {
    __u32 index = buffer * marks_per_buffer() + place;
    return place < marks_per_buffer() ? bpf_map_lookup_elem(&marks, &index) : NULL;
}

/* `time` is by the wall clock. Two CPUs may each start a mark for one second, which is harmless. */
__noinline int counter_mark(struct counter *counter, __u32 buffer, __u64 time, __u64 weight,
                            bool is_span) {
    if (!counter)
        return 0;
    __u64 second = time / SECOND_NS;
    __u64 last = READ_ONCE(counter->last_mark);
    is_span &= weight > time % SECOND_NS;
    if (!is_span && last >> 32 == second) {
        struct mark *shared = mark_at(buffer & 1, (__u32)last);
        if (shared)
            __sync_fetch_and_add(&shared->weight, weight);
        return 0;
    }

    __u64 place = __sync_fetch_and_add(&control.buffers[buffer & 1].marks_used, 1);
    struct mark *mark = mark_at(buffer & 1, place);
    if (!mark)
        return 0;
    *mark = (struct mark){time, weight, counter->number, is_span};
    if (!is_span)
        __sync_lock_test_and_set(&counter->last_mark, second << 32 | place);
    return 0;
}
