/* Finds the caller of generated code that keeps no frame pointer, by reading on to its `ret`. That
 * works for stubs, such as CPython's trampolines: a few plain instructions around a call. */
#pragma once

#include "bpf/abi/verifier.h"
#include "bpf/arch/x86_64/unwind_step.h"

#define STUB_MAX_BYTES 64
#define STUB_MAX_INSTRUCTIONS 16

struct stub_reader {
    __u64 code[STUB_MAX_BYTES / sizeof(__u64)];
    __u32 at;
    __s32 depth; /* how far rsp will have risen by then */
    /* A stub that has called or popped is on its way out. If it then seems to grow its frame, the
     * call never returns, and this is the next function. */
    __u32 leaving;
    __u32 popped;                  /* a bit for each register, in the processor's numbering */
    __s16 slots[UNWIND_REGISTERS]; /* the depth at which each was */
};

enum stub_progress {
    STUB_UNKNOWN,
    STUB_GOES_ON,
    STUB_RETURNS,
};

enum {
    X86_RSP = 4,
    X86_REX_W = 0x48,
};

UNWIND_INLINE int stub_move_stack(struct stub_reader *stub, __s32 bytes) {
    if (bytes % 8 != 0 || (bytes < 0 && stub->leaving))
        return STUB_UNKNOWN;
    stub->leaving |= bytes > 0;
    stub->depth += bytes;
    return STUB_GOES_ON;
}

UNWIND_INLINE int stub_pop(struct stub_reader *stub, __u64 reg) {
    if (!BOUNDED(reg, UNWIND_REGISTERS) || reg == X86_RSP)
        return STUB_UNKNOWN;
    if (stub->depth >= 0) { /* or else it is yet to be pushed */
        stub->popped |= 1U << reg;
        stub->slots[reg] = (__s16)stub->depth;
    }
    return stub_move_stack(stub, 8);
}

/* `code` starts at an opcode whose operands are registers, or a register and a constant. */
UNWIND_INLINE int stub_read_operation(struct stub_reader *stub, __u64 code, __u8 rex) {
    __u8 opcode = (__u8)code;
    __u8 middle = code >> 11 & 7; /* a register, or more of the opcode */
    bool is_on_rsp = (code >> 8 & 7) == X86_RSP && !(rex & 1);
    stub->at += 2;
    if (opcode == 0x83 || opcode == 0x81) { /* arithmetic with a constant: 0 adds, 5 subtracts */
        __s32 constant = opcode == 0x83 ? (__s8)(code >> 16) : (__s16)(code >> 16);
        stub->at += opcode == 0x83 ? 1 : 4;
        if (!is_on_rsp)
            return STUB_GOES_ON;
        if (rex != X86_REX_W || (middle != 0 && middle != 5) ||
            (opcode == 0x81 && constant != (__s32)(code >> 16)) || constant > 1024)
            return STUB_UNKNOWN;
        return stub_move_stack(stub, middle == 0 ? constant : -constant);
    }
    if (opcode == 0xff) { /* inc, dec, call */
        stub->leaving |= middle == 2;
        return middle <= 2 && !is_on_rsp;
    }
    if (opcode == 0xc7) { /* mov of a constant */
        stub->at += 4;
        return middle == 0 && !is_on_rsp;
    }
    if (opcode == 0x89 || opcode == 0x85 || (opcode & 0xc7) == 0x01) /* mov, test, arithmetic */
        return !is_on_rsp;
    return (opcode == 0x8b || (opcode & 0xc7) == 0x03) && middle != X86_RSP; /* the other way */
}

/* Takes in one instruction, and returns an enum stub_progress. */
VERIFIED_ONCE int stub_read_instruction(struct stub_reader *stub) {
    __u64 at = stub ? stub->at : STUB_MAX_BYTES;
    if (!stub || !BOUNDED(at, STUB_MAX_BYTES))
        return STUB_UNKNOWN;
    __u64 code = 0; /* past the end this reads the other members, but then no `ret` follows */
    __builtin_memcpy(&code, (const __u8 *)stub + at, sizeof(code));
    if ((__u8)code == 0xc3)
        return STUB_RETURNS;
    if ((__u32)code == 0xfa1e0ff3) { /* endbr64 */
        stub->at += 4;
        return !stub->leaving;
    }
    if ((__u16)code == 0x050f || (code & 0xf0) == 0x70) { /* syscall, or a branch not taken */
        stub->at += 2;
        return STUB_GOES_ON;
    }

    __u8 rex = (code & 0xf0) == 0x40 ? (__u8)code : 0;
    if (rex) {
        code >>= 8;
        stub->at++;
    }
    __u8 opcode = (__u8)code;
    __u8 reg = (opcode & 7) | (rex & 1) << 3;
    if ((opcode & 0xf0) == 0x50) {
        stub->at++;
        return opcode & 8 ? stub_pop(stub, reg) : stub_move_stack(stub, -8);
    }
    if ((opcode & 0xf8) == 0xb8) { /* mov of a constant */
        stub->at += rex & 8 ? 9 : 5;
        return reg != X86_RSP;
    }
    if (opcode == 0xe8 || (__u16)code == 0x15ff) { /* call, direct or through a word nearby */
        stub->at += opcode == 0xe8 ? 5 : 6;
        stub->leaving = true;
        return STUB_GOES_ON;
    }
    if (opcode == 0x90) { /* nop */
        stub->at++;
        return STUB_GOES_ON;
    }
    return (code & 0xc000) == 0xc000 ? stub_read_operation(stub, code, rex) : STUB_UNKNOWN;
}

VERIFIED_ONCE int stub_make_rule(const struct stub_reader *stub, struct unwind_rule *rule) {
    if (!stub || !rule || stub->depth < 0)
        return false;
    *rule = (struct unwind_rule){.kind = UNWIND_CFA,
                                 .base = UNWIND_RSP,
                                 .offset = stub->depth + 8,
                                 .return_offset = -8,
                                 .return_register = UNWIND_RETURN_ON_STACK};
    for (int i = 0; i < UNWIND_SAVED_COUNT; i++) {
        int reg = i == 1 ? 5 : UNWIND_SAVED_REGISTER(i); /* only rbp's two numbers differ */
        __s64 words = (stub->slots[reg] - rule->offset) >> 3;
        rule->saved[i] = (__s16)((__u64)words & unwind_mask(stub->popped & 1U << reg));
    }
    return true;
}

/* Reads stub->code from stub->at, where the frame goes on. Leaves `rule` alone if it is no stub. */
UNWIND_INLINE void stub_find_rule(struct stub_reader *stub, const struct unwind_state *state,
                                  struct unwind_rule *rule) {
    stub->depth = 0;
    stub->popped = 0;
    stub->leaving = !state->exact;
    int progress = STUB_GOES_ON;
    for (int i = 0; i < STUB_MAX_INSTRUCTIONS && progress == STUB_GOES_ON; i++)
        progress = stub_read_instruction(stub);
    if (progress == STUB_RETURNS)
        stub_make_rule(stub, rule);
}
