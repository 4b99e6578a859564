#include "unwind/x86_64/instruction.h"

#include <Zydis/Zydis.h>

#include "bpf/arch/x86_64/unwind_step.h"

#define INT3 0xcc

const bool instruction_has_decoder = true;

/* The number of the general register that `reg` is all or part of. */
static uint8_t containing_register(ZydisRegister reg) {
    static const uint8_t numbers[UNWIND_REGISTERS] = {
        UNWIND_RAX, UNWIND_RCX, UNWIND_RDX, UNWIND_RBX, UNWIND_RSP, UNWIND_RBP,
        UNWIND_RSI, UNWIND_RDI, UNWIND_R8,  UNWIND_R9,  UNWIND_R10, UNWIND_R11,
        UNWIND_R12, UNWIND_R13, UNWIND_R14, UNWIND_R15,
    };
    if (reg < ZYDIS_REGISTER_AL || reg > ZYDIS_REGISTER_R15)
        return NO_REGISTER;
    if (reg < ZYDIS_REGISTER_RAX)
        reg = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, reg);
    return numbers[(reg - ZYDIS_REGISTER_RAX) & (UNWIND_REGISTERS - 1)];
}

static uint8_t whole_register(ZydisRegister reg) {
    return reg >= ZYDIS_REGISTER_RAX ? containing_register(reg) : NO_REGISTER;
}

static uint8_t register_operand(const ZydisDecodedOperand *operand) {
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER ? whole_register(operand->reg.value)
                                                        : NO_REGISTER;
}

/* Sets base and offset, if the operand is memory at a register plus a constant. */
static bool set_address(struct instruction *instruction, const ZydisDecodedOperand *operand) {
    if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY || operand->mem.index != ZYDIS_REGISTER_NONE ||
        operand->mem.segment == ZYDIS_REGISTER_FS || operand->mem.segment == ZYDIS_REGISTER_GS)
        return false;
    instruction->base = whole_register(operand->mem.base);
    instruction->offset = (int32_t)operand->mem.disp.value;
    return instruction->base != NO_REGISTER;
}

static enum instruction_move find_assignment(struct instruction *instruction,
                                             ZydisMnemonic mnemonic,
                                             const ZydisDecodedOperand *source) {
    if (mnemonic == ZYDIS_MNEMONIC_LEA)
        return set_address(instruction, source) ? MOVE_COPY : MOVE_NONE;
    if (mnemonic == ZYDIS_MNEMONIC_MOV) {
        instruction->base = register_operand(source);
        if (instruction->base != NO_REGISTER)
            return MOVE_COPY;
        return set_address(instruction, source) ? MOVE_LOAD : MOVE_NONE;
    }
    if (source->type != ZYDIS_OPERAND_TYPE_IMMEDIATE || source->imm.value.s == INT32_MIN)
        return MOVE_NONE;
    instruction->base = instruction->reg;
    instruction->offset = (int32_t)source->imm.value.s * (mnemonic == ZYDIS_MNEMONIC_SUB ? -1 : 1);
    return MOVE_COPY;
}

/* Recognises the instructions whose whole effect is one move to a register or by the stack. */
static enum instruction_move find_move(struct instruction *instruction,
                                       const ZydisDecodedInstruction *decoded,
                                       const ZydisDecodedOperand *operands) {
    if (decoded->operand_width != 64)
        return MOVE_NONE;
    instruction->reg = decoded->operand_count_visible ? register_operand(operands) : NO_REGISTER;
    switch (decoded->mnemonic) {
    case ZYDIS_MNEMONIC_PUSH:
        set_address(instruction, operands);
        return MOVE_PUSH;
    case ZYDIS_MNEMONIC_POP:
        set_address(instruction, operands);
        return MOVE_POP;
    case ZYDIS_MNEMONIC_PUSHFQ:
        return MOVE_PUSH;
    case ZYDIS_MNEMONIC_POPFQ:
        return MOVE_POP;
    case ZYDIS_MNEMONIC_LEAVE:
        return MOVE_LEAVE;
    case ZYDIS_MNEMONIC_MOV:
    case ZYDIS_MNEMONIC_LEA:
    case ZYDIS_MNEMONIC_ADD:
    case ZYDIS_MNEMONIC_SUB:
        return instruction->reg == NO_REGISTER
                   ? MOVE_NONE
                   : find_assignment(instruction, decoded->mnemonic, &operands[1]);
    default:
        return MOVE_NONE;
    }
}

static void find_writes(struct instruction *instruction, const ZydisDecodedInstruction *decoded,
                        const ZydisDecodedOperand *operands) {
    for (int i = 0; i < decoded->operand_count; i++) {
        const ZydisDecodedOperand *operand = &operands[i];
        if (!(operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
            continue;
        if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER) {
            uint8_t reg = containing_register(operand->reg.value);
            instruction->clobbers |= reg == NO_REGISTER ? 0 : UNWIND_BIT(reg);
        } else if (i == 0 && !(decoded->attributes & ZYDIS_ATTRIB_HAS_LOCK) &&
                   set_address(instruction, operand)) {
            /* A locked write to the stack is a fence, `lock or $0, (%rsp)`, and changes nothing. */
            instruction->move = MOVE_STORE;
            instruction->store_size = operand->size / 8;
            instruction->reg = decoded->mnemonic == ZYDIS_MNEMONIC_MOV
                                   ? register_operand(&operands[1])
                                   : NO_REGISTER;
        }
    }
    if (decoded->mnemonic == ZYDIS_MNEMONIC_SYSCALL)
        instruction->clobbers |= UNWIND_BIT(UNWIND_RAX);
}

static enum instruction_flow find_flow(const ZydisDecodedInstruction *decoded) {
    switch (decoded->mnemonic) {
    case ZYDIS_MNEMONIC_JMP:
        return FLOW_JUMP;
    case ZYDIS_MNEMONIC_CALL:
        return FLOW_CALL;
    case ZYDIS_MNEMONIC_RET:
        return FLOW_RETURN;
    case ZYDIS_MNEMONIC_HLT:
    case ZYDIS_MNEMONIC_INT3:
    case ZYDIS_MNEMONIC_UD0:
    case ZYDIS_MNEMONIC_UD1:
    case ZYDIS_MNEMONIC_UD2:
        return FLOW_HALT;
    default:
        return decoded->raw.imm[0].is_relative ? FLOW_BRANCH : FLOW_NEXT;
    }
}

/* Tables that lie among the code soon decode as one of these. */
static bool is_implausible(const ZydisDecodedInstruction *decoded) {
    return decoded->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR ||
           decoded->meta.category == ZYDIS_CATEGORY_IO ||
           decoded->meta.category == ZYDIS_CATEGORY_IOSTRINGOP ||
           ((decoded->attributes & ZYDIS_ATTRIB_IS_PRIVILEGED) &&
            decoded->mnemonic != ZYDIS_MNEMONIC_HLT);
}

/* Operands are the slower half of decoding, and `operands` may be NULL. */
static bool decode(const struct image *image, uint64_t address, ZydisDecodedInstruction *decoded,
                   ZydisDecodedOperand *operands) {
    struct cursor code = image_at(image, address);
    ZydisDecoder decoder;
    ZydisDecoderContext context;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    if (code.failed || ZYAN_FAILED(ZydisDecoderDecodeInstruction(&decoder, &context, code.at,
                                                                 cursor_left(&code), decoded)))
        return false;
    return !operands || ZYAN_SUCCESS(ZydisDecoderDecodeOperands(&decoder, &context, decoded,
                                                                operands, decoded->operand_count));
}

static bool is_padding(const ZydisDecodedInstruction *decoded) {
    return decoded->mnemonic == ZYDIS_MNEMONIC_NOP || decoded->mnemonic == ZYDIS_MNEMONIC_INT3;
}

bool instruction_decode(struct instruction *instruction, const struct image *image,
                        uint64_t address) {
    ZydisDecodedInstruction decoded;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    if (!decode(image, address, &decoded, operands) || is_implausible(&decoded))
        return false;

    *instruction = (struct instruction){.length = decoded.length,
                                        .base = NO_REGISTER,
                                        .flow = find_flow(&decoded),
                                        .is_padding = is_padding(&decoded)};
    if (decoded.raw.imm[0].is_relative)
        instruction->target = address + decoded.length + decoded.raw.imm[0].value.u;
    if (instruction->flow != FLOW_NEXT && instruction->flow != FLOW_BRANCH)
        return true;

    if (decoded.mnemonic == ZYDIS_MNEMONIC_LEA && operands[1].mem.base == ZYDIS_REGISTER_RIP)
        instruction->mention = address + decoded.length + (uint64_t)operands[1].mem.disp.value;
    instruction->move = find_move(instruction, &decoded, operands);
    if (instruction->move == MOVE_NONE)
        find_writes(instruction, &decoded, operands);
    return true;
}

uint64_t instruction_skip_padding(const struct image *image, uint64_t start, uint64_t end) {
    while (start < end) {
        struct cursor code = image_at(image, start);
        ZydisDecodedInstruction decoded;
        /* No function starts with a zero, and linkers fill the space between sections with them. */
        if (cursor_accept(&code, 0) || cursor_accept(&code, INT3))
            start++;
        else if (decode(image, start, &decoded, NULL) && is_padding(&decoded))
            start += decoded.length;
        else
            break;
    }
    return start;
}
