/* What is certain about a function's registers and stack before one of its instructions. */
#pragma once

#include "bpf/arch/x86_64/unwind_rule.h"
#include "unwind/x86_64/instruction.h"

#define FRAME_MAX_SLOTS 10

enum frame_origin {
    ORIGIN_UNKNOWN,
    ORIGIN_CALLER, /* the caller's value of the register, or return column, numbered `offset` */
    ORIGIN_CFA,
    ORIGIN_FIRST_ANCHOR, /* from here on: what rsp became at an instruction that realigned it */
};

/* origin + offset */
struct frame_value {
    uint32_t origin;
    int32_t offset;
};

struct frame_slot {
    struct frame_value address;
    struct frame_value value;
};

struct frame_state {
    struct frame_value registers[UNWIND_REGISTERS];
    struct frame_slot slots[FRAME_MAX_SLOTS]; /* only words that lead back to the caller */
    uint32_t slot_count;
};

enum frame_verdict {
    FRAME_UNDECIDED,
    FRAME_AGREES,
    FRAME_DISAGREES,
};

/* The state at a function's first instruction. */
void frame_state_init(struct frame_state *state);
/* The state anywhere inside a function that keeps a frame pointer. */
void frame_state_init_framed(struct frame_state *state);
/* `id` tells the instruction from the others of its function. Returns false if it takes down a
 * frame that the function never set up. */
bool frame_state_apply(struct frame_state *state, const struct instruction *instruction,
                       uint32_t id);
/* Keeps only what holds in `other` too. Returns whether anything went. */
bool frame_state_merge(struct frame_state *state, const struct frame_state *other);

/* Bytes from rsp up to the CFA, or 0 if that is not known. */
int64_t frame_state_depth(const struct frame_state *state);
bool frame_state_has_frame_pointer(const struct frame_state *state);

/* Whether `state` has lost the way back, and `other` has the return address on top of the stack.
 * Code that both reach can find it nowhere else, so `other` holds for both. */
bool frame_state_yields_to(const struct frame_state *state, const struct frame_state *other);

/* Whether two paths can meet, whether a return would reach the caller, and whether the state fits
 * code that has `rule`. */
bool frame_state_can_meet(const struct frame_state *state, const struct frame_state *other);
enum frame_verdict frame_state_check_return(const struct frame_state *state);
enum frame_verdict frame_state_check_rule(const struct frame_state *state,
                                          const struct unwind_rule *rule);

struct unwind_rule frame_state_rule(const struct frame_state *state);
