/* The walker: one step at a time, whoever's stack it is. Tests run this very code. */
#pragma once

#include "bpf/walk/surroundings.h"

#define STEPS_PER_CLOCK_READING 4

/* Defined with the table of runtimes. */
UNWIND_INLINE int runtime_step(struct walk *walk, __u32 runtime);

/* Starts on the user part, once walk->registers and walk->claims are filled in. */
UNWIND_INLINE void walk_start_steps(struct walk *walk) {
    registers_start_walk(&walk->registers, &walk->state);
    walk->stack.header.flags |= STACK_TRUNCATED;
    walk->runtimes_begun = 0;
}

/* Decides who takes the next step. */
VERIFIED_ONCE int walk_choose(struct walk *walk, __u32 step) {
    if (!walk || walk->frames_left == 0 || walk->stack.header.word_count + 2U > walk->word_limit)
        return WALK_STOP;
    if (walk->deadline && step % STEPS_PER_CLOCK_READING == 0 && walk_clock() > walk->deadline) {
        walk->overdue = true;
        return WALK_STOP;
    }
    if (walk->state.ip == walk->probe_trampoline && !walk->state.exact)
        return return_probe_undo(walk) ? WALK_ON : WALK_STOP;

    walk->frames_left--;
    __u64 address = unwind_frame_address(&walk->state);
    for (__u32 i = 0; i < RUNTIME_CLAIMS && i < walk->claim_count; i++)
        if (address - walk->claims.ranges[i].start < walk->claims.ranges[i].size)
            return WALK_RUNTIME + (int)walk->claims.ranges[i].runtime;
    return WALK_NATIVE;
}

/* Returns the place in walk->mappings of the one that holds the current frame, or -1. */
VERIFIED_ONCE int walk_find_mapping(struct walk *walk) {
    if (!walk)
        return -1;
    __u64 address = unwind_frame_address(&walk->state);
    for (__u32 i = 0; i < WALK_MAPPINGS && i < walk->mappings_found; i++)
        if (address - walk->mappings[i].start < walk->mappings[i].end - walk->mappings[i].start)
            return (int)i;

    walk->query.address = address;
    if (!mapping_find(&walk->query))
        return -1;
    __u32 place = walk->mappings_found++ % WALK_MAPPINGS;
    walk->mappings[place] = walk->query.result;
    return (int)place;
}

/* Records the current frame if it is `shown`, and puts its rule in walk->rule. */
VERIFIED_ONCE int walk_enter_frame(struct walk *walk, int place, bool shown) {
    if (!walk || place < 0)
        return false;
    struct mapping *mapping = &walk->mappings[place & (WALK_MAPPINGS - 1)];
    __u64 address = unwind_frame_address(&walk->state);
    if (!mapping->binary) {
        if (shown)
            walk_push_runtime_frame(walk, FRAME_IN_RUNTIME(RUNTIME_PERF_MAP, 0, address), 0);
        walk->rule.rule.kind = UNWIND_UNKNOWN;
        return true;
    }

    __u64 frame = FRAME_IN_BINARY(mapping->binary, address - mapping->start + mapping->file_offset);
    if (shown)
        walk_push(walk, frame);
    if (mapping->state == BINARY_READY)
        return table_find_rule(&mapping->table, frame, &walk->rule, !walk->state.exact);
    walk->mappings_stamp = 0;
    if (mapping->state != BINARY_UNUSABLE)
        walk->stack.header.flags |= STACK_AWAITS_TABLE;
    return false;
}

UNWIND_INLINE bool walk_read_word(void *memory, __u64 address, __u64 *word) {
    return memory_word(memory, address, word);
}

VERIFIED_ONCE int walk_leave_frame(struct walk *walk) {
    if (!walk)
        return false;
    enum unwind_result result =
        unwind_step(&walk->state, &walk->rule.rule, walk_read_word, &walk->memory);
    if (result == UNWIND_FINISHED)
        walk->stack.header.flags &= ~STACK_TRUNCATED;
    return result == UNWIND_STEPPED;
}

/* Returns whether to take another. `step` counts them. */
UNWIND_INLINE bool walk_step(struct walk *walk, __u32 step) {
    int next = walk_choose(walk, step);
    if (next >= WALK_RUNTIME)
        next = runtime_step(walk, next - WALK_RUNTIME);
    if (next != WALK_NATIVE && next != WALK_NATIVE_HIDDEN)
        return next == WALK_ON;
    return walk_enter_frame(walk, walk_find_mapping(walk), next == WALK_NATIVE) &&
           walk_leave_frame(walk);
}
