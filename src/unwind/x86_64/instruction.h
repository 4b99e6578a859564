/* What one x86-64 instruction does to the flow of control, the registers and the stack. */
#pragma once

#include "unwind/image.h"

#define NO_REGISTER 0xff

enum instruction_flow {
    FLOW_NEXT,
    FLOW_BRANCH,
    FLOW_JUMP,
    FLOW_CALL,
    FLOW_RETURN,
    FLOW_HALT,
};

/* The 64-bit moves by which code saves and restores registers. */
enum instruction_move {
    MOVE_NONE,
    MOVE_COPY,  /* reg = base + offset */
    MOVE_LOAD,  /* reg = *(base + offset) */
    MOVE_STORE, /* *(base + offset) = reg, which is NO_REGISTER for any other value */
    MOVE_PUSH,  /* reg, or else *(base + offset), or else another value; and so for MOVE_POP */
    MOVE_POP,
    MOVE_LEAVE,
};

/* Registers have DWARF's numbers. */
struct instruction {
    uint64_t target;  /* of a direct jump or call, else 0 */
    uint64_t mention; /* an address that it computes from rip, else 0 */
    int32_t offset;
    uint16_t store_size;
    uint16_t clobbers; /* bit r: register r is changed in some other way than by the move */
    uint8_t length;
    uint8_t flow;
    uint8_t move;
    uint8_t reg;
    uint8_t base;
    bool is_padding; /* of the kinds that fill the space between functions */
};

/* False in a build without Zydis, where nothing is an instruction or padding. */
extern const bool instruction_has_decoder;

/* Returns false for bytes that are no instruction of a user program. */
bool instruction_decode(struct instruction *instruction, const struct image *image,
                        uint64_t address);

/* The first address from `start` that holds no padding, or that is not before `end`. */
uint64_t instruction_skip_padding(const struct image *image, uint64_t start, uint64_t end);
