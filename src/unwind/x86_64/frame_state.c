#include "unwind/x86_64/frame_state.h"

#include "bpf/x86_64/unwind_step.h"
#include "unwind/x86_64/cfi_rule.h"

#define MAX_OFFSET (1 << 30)

static const struct frame_value unknown = {ORIGIN_UNKNOWN, 0};
static const struct frame_value return_address = {ORIGIN_CALLER, CFI_RETURN_COLUMN};
static const struct frame_value callers_rbp = {ORIGIN_CALLER, UNWIND_RBP};

static bool equal(struct frame_value a, struct frame_value b) {
    return a.origin == b.origin && a.offset == b.offset;
}

static bool is_on_stack(struct frame_value value) {
    return value.origin >= ORIGIN_CFA;
}

static struct frame_value add(struct frame_value value, int64_t offset) {
    if (offset == 0)
        return value;
    offset += value.offset;
    if (!is_on_stack(value) || offset > MAX_OFFSET || offset < -MAX_OFFSET)
        return unknown;
    return (struct frame_value){value.origin, (int32_t)offset};
}

static struct frame_value load(const struct frame_state *state, struct frame_value address) {
    for (uint32_t i = 0; i < state->slot_count; i++) {
        if (equal(state->slots[i].address, address))
            return state->slots[i].value;
    }
    return unknown;
}

/* Keeps the order, because of two copies the first is the one that the epilogue will use. */
static void remove_slot(struct frame_state *state, uint32_t i) {
    state->slot_count--;
    memmove(&state->slots[i], &state->slots[i + 1],
            (state->slot_count - i) * sizeof(*state->slots));
}

/* Forgets the words that overlap the bytes from address + `from` up to address + `to`. */
static void overwrite(struct frame_state *state, struct frame_value address, int64_t from,
                      int64_t to) {
    for (uint32_t i = state->slot_count; i-- > 0;) {
        int64_t distance = (int64_t)state->slots[i].address.offset - address.offset;
        if (state->slots[i].address.origin == address.origin && distance + 8 > from &&
            distance < to)
            remove_slot(state, i);
    }
}

static void store(struct frame_state *state, struct frame_value address, int64_t size,
                  uint8_t reg) {
    overwrite(state, address, 0, size);
    if (reg == NO_REGISTER || !is_on_stack(address) || state->slot_count == FRAME_MAX_SLOTS)
        return;
    struct frame_value value = state->registers[reg];
    if (value.origin == ORIGIN_CALLER ||
        (value.origin == ORIGIN_CFA && address.origin != ORIGIN_CFA))
        state->slots[state->slot_count++] = (struct frame_slot){address, value};
}

/* Gives rsp a new origin. In a loop, values from the origin's last round mean nothing now. */
static void anchor_stack(struct frame_state *state, uint32_t id) {
    struct frame_value anchor = {ORIGIN_FIRST_ANCHOR + id, 0};
    overwrite(state, anchor, INT64_MIN, INT64_MAX);
    for (int reg = 0; reg < UNWIND_REGISTERS; reg++) {
        if (state->registers[reg].origin == anchor.origin)
            state->registers[reg] = unknown;
    }
    state->registers[UNWIND_RSP] = anchor;
}

void frame_state_init(struct frame_state *state) {
    *state = (struct frame_state){.slots = {{{ORIGIN_CFA, -8}, return_address}}, .slot_count = 1};
    state->registers[UNWIND_RSP] = state->slots[0].address;
    for (int i = 0; i < UNWIND_SAVED_COUNT; i++) {
        int reg = UNWIND_SAVED_REGISTER(i);
        state->registers[reg] = (struct frame_value){ORIGIN_CALLER, reg};
    }
}

static void pop(struct frame_state *state, uint8_t reg) {
    struct frame_value *rsp = &state->registers[UNWIND_RSP];
    struct frame_value value = load(state, *rsp);
    overwrite(state, *rsp, 0, 8);
    *rsp = add(*rsp, 8);
    if (reg != NO_REGISTER)
        state->registers[reg] = value;
}

static void apply_move(struct frame_state *state, const struct instruction *instruction) {
    struct frame_value *registers = state->registers;
    uint8_t reg = instruction->reg;
    switch (instruction->move) {
    case MOVE_COPY:
        registers[reg] = add(registers[instruction->base], instruction->offset);
        break;
    case MOVE_LOAD:
        registers[reg] = load(state, add(registers[instruction->base], instruction->offset));
        break;
    case MOVE_STORE:
        store(state, add(registers[instruction->base], instruction->offset),
              instruction->store_size, reg);
        break;
    case MOVE_PUSH:
        store(state, add(registers[UNWIND_RSP], -8), 8, reg);
        registers[UNWIND_RSP] = add(registers[UNWIND_RSP], -8);
        break;
    case MOVE_LEAVE:
        registers[UNWIND_RSP] = registers[UNWIND_RBP];
        pop(state, UNWIND_RBP);
        break;
    case MOVE_POP:
        pop(state, reg);
        break;
    default:
        break;
    }
}

bool frame_state_apply(struct frame_state *state, const struct instruction *instruction,
                       uint32_t id) {
    bool leaves = instruction->move == MOVE_LEAVE ||
                  (instruction->move == MOVE_COPY && instruction->reg == UNWIND_RSP &&
                   instruction->base == UNWIND_RBP);
    if (leaves && equal(state->registers[UNWIND_RBP], callers_rbp))
        return false;

    apply_move(state, instruction);
    unsigned clobbers = instruction->clobbers;
    if (instruction->flow == FLOW_CALL) {
        clobbers = UINT16_MAX & ~(UNWIND_KEPT_BY_CALLEE | UNWIND_BIT(UNWIND_RSP));
        overwrite(state, state->registers[UNWIND_RSP], INT64_MIN, 0);
    }
    for (; clobbers; clobbers &= clobbers - 1)
        state->registers[__builtin_ctz(clobbers)] = unknown;
    if (!is_on_stack(state->registers[UNWIND_RSP]))
        anchor_stack(state, id);
    return true;
}

bool frame_state_merge(struct frame_state *state, const struct frame_state *other) {
    bool changed = false;
    for (int reg = 0; reg < UNWIND_REGISTERS; reg++) {
        struct frame_value *value = &state->registers[reg];
        if (value->origin != ORIGIN_UNKNOWN && !equal(*value, other->registers[reg])) {
            *value = unknown;
            changed = true;
        }
    }
    for (uint32_t i = state->slot_count; i-- > 0;) {
        if (!equal(state->slots[i].value, load(other, state->slots[i].address))) {
            remove_slot(state, i);
            changed = true;
        }
    }
    return changed;
}

int64_t frame_state_depth(const struct frame_state *state) {
    struct frame_value rsp = state->registers[UNWIND_RSP];
    return rsp.origin == ORIGIN_CFA ? -rsp.offset : 0;
}

bool frame_state_has_frame_pointer(const struct frame_state *state) {
    struct frame_value rbp = state->registers[UNWIND_RBP];
    return equal(load(state, rbp), callers_rbp) && equal(load(state, add(rbp, 8)), return_address);
}

bool frame_state_can_meet(const struct frame_state *state, const struct frame_state *other) {
    int64_t depth = frame_state_depth(state);
    int64_t other_depth = frame_state_depth(other);
    return depth == other_depth || depth == 0 || other_depth == 0 ||
           (frame_state_has_frame_pointer(state) && frame_state_has_frame_pointer(other));
}

enum frame_verdict frame_state_check_return(const struct frame_state *state) {
    if (equal(load(state, state->registers[UNWIND_RSP]), return_address))
        return FRAME_AGREES;
    int64_t depth = frame_state_depth(state);
    return state->registers[UNWIND_RSP].origin == ORIGIN_CFA && depth != 8 ? FRAME_DISAGREES
                                                                           : FRAME_UNDECIDED;
}

enum frame_verdict frame_state_check_rule(const struct frame_state *state,
                                          const struct unwind_rule *rule) {
    if (rule->kind != UNWIND_CFA && rule->kind != UNWIND_PLT)
        return FRAME_UNDECIDED;
    struct frame_value base = state->registers[rule->base];
    if (base.origin == ORIGIN_CFA)
        return -base.offset == rule->offset ? FRAME_AGREES : FRAME_DISAGREES;
    return base.origin == ORIGIN_CALLER ? FRAME_DISAGREES : FRAME_UNDECIDED;
}

/* A register that points near `address`, or NO_REGISTER. Those that outlive a call come first. */
static uint8_t find_base(const struct frame_state *state, struct frame_value address,
                         bool outlives_calls) {
    static const uint8_t order[UNWIND_REGISTERS] = {
        UNWIND_RSP, UNWIND_RBP, UNWIND_RBX, UNWIND_R12, UNWIND_R13, UNWIND_R14,
        UNWIND_R15, UNWIND_RAX, UNWIND_RDX, UNWIND_RCX, UNWIND_RSI, UNWIND_RDI,
        UNWIND_R8,  UNWIND_R9,  UNWIND_R10, UNWIND_R11,
    };
    /* Where callees pop their arguments, as V8's do, only the frame pointer stays right. */
    if (state->registers[UNWIND_RBP].origin == address.origin &&
        frame_state_has_frame_pointer(state))
        return UNWIND_RBP;
    for (int i = 0; i < (outlives_calls ? 1 + UNWIND_SAVED_COUNT : UNWIND_REGISTERS); i++) {
        if (state->registers[order[i]].origin == address.origin)
            return order[i];
    }
    return NO_REGISTER;
}

static int32_t distance_from(const struct frame_state *state, uint8_t base,
                             struct frame_value address) {
    return (int32_t)((int64_t)address.offset - state->registers[base].offset);
}

static struct unwind_rule find_cfa(const struct frame_state *state, bool outlives_calls) {
    const struct frame_value cfa = {ORIGIN_CFA, 0};
    uint8_t base = find_base(state, cfa, outlives_calls);
    if (base != NO_REGISTER)
        return (struct unwind_rule){
            .kind = UNWIND_CFA, .base = base, .offset = distance_from(state, base, cfa)};

    for (uint32_t i = 0; i < state->slot_count; i++) {
        const struct frame_slot *slot = &state->slots[i];
        base = find_base(state, slot->address, outlives_calls);
        if (slot->value.origin == ORIGIN_CFA && base != NO_REGISTER)
            return (struct unwind_rule){.kind = UNWIND_CFA_INDIRECT,
                                        .base = base,
                                        .offset = distance_from(state, base, slot->address),
                                        .addend = -slot->value.offset};
    }
    return (struct unwind_rule){.kind = UNWIND_STOP};
}

static struct cfi_column find_column(const struct frame_state *state, int column) {
    struct frame_value wanted = {ORIGIN_CALLER, column};
    for (uint32_t i = 0; i < state->slot_count; i++) {
        struct frame_value address = state->slots[i].address;
        if (!equal(state->slots[i].value, wanted))
            continue;
        if (address.origin == ORIGIN_CFA)
            return (struct cfi_column){CFI_AT_CFA, 0, address.offset};
        uint8_t base = find_base(state, address, false);
        if (base != NO_REGISTER)
            return (struct cfi_column){CFI_AT_REGISTER, base, distance_from(state, base, address)};
    }
    for (int reg = 0; reg < UNWIND_REGISTERS; reg++) {
        if (equal(state->registers[reg], wanted))
            return (struct cfi_column){CFI_IN_REGISTER, (uint8_t)reg, 0};
    }
    return (struct cfi_column){.place = CFI_ELSEWHERE};
}

struct unwind_rule frame_state_rule(const struct frame_state *state) {
    struct cfi_row row = {.cfa = find_cfa(state, true)};
    if (row.cfa.kind == UNWIND_STOP)
        row.cfa = find_cfa(state, false);

    row.columns[CFI_RETURN_COLUMN] = find_column(state, CFI_RETURN_COLUMN);
    for (int i = 0; i < UNWIND_SAVED_COUNT; i++) {
        int reg = UNWIND_SAVED_REGISTER(i);
        struct cfi_column column = find_column(state, reg);
        /* A slot is safer than the register, which a callee outside the ABI may change. */
        bool is_saved = column.place == CFI_AT_CFA || column.place == CFI_AT_REGISTER;
        if (is_saved || !equal(state->registers[reg], (struct frame_value){ORIGIN_CALLER, reg}))
            row.columns[reg] = column;
    }
    return cfi_rule_from_row(&row);
}
