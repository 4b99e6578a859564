#include "unwind/x86_64/repairs.h"

#include "bpf/arch/x86_64/unwind_step.h"
#include "unwind/x86_64/cfi_rule.h"
#include "unwind/x86_64/instruction.h"

#define MAX_DECODED_BYTES (4U << 20)

#define REP 0xf3
#define RET 0xc3
#define REX_W 0x48
#define REX_B 0x41

struct repairs {
    struct table_builder *builder;
    struct spans rows;
    uint32_t entry_rule;
    uint64_t decoded_bytes;
};

static bool decode(struct repairs *repairs, struct instruction *instruction, uint64_t address) {
    if (repairs->decoded_bytes > MAX_DECODED_BYTES ||
        !instruction_decode(instruction, &repairs->builder->image, address))
        return false;
    repairs->decoded_bytes += instruction->length;
    return true;
}

/* Looks for a push at the start, or anywhere for a subtraction or a load with rsp as its target.
 * Decoding every leaf function instead would take longer than all the rest. */
static bool may_move_rsp(struct cursor code) {
    static const uint8_t endbr64[] = {REP, 0x0f, 0x1e, 0xfa};
    if (cursor_left(&code) > sizeof(endbr64) && memcmp(code.at, endbr64, sizeof(endbr64)) == 0)
        cursor_skip(&code, sizeof(endbr64));
    struct cursor first = code;
    cursor_accept(&first, REX_B);
    if ((cursor_byte(&first) & 0xf8) == 0x50)
        return true;

    for (const uint8_t *at = code.at; code.end - at >= 3; at++) {
        if (at[0] == REX_W &&
            (((at[1] | 2) == 0x83 && at[2] == 0xec) || (at[1] == 0x8b && (at[2] & 0x38) == 0x20)))
            return true;
    }
    return false;
}

static bool moves_rsp(const struct instruction *instruction) {
    bool assigns = instruction->move == MOVE_COPY || instruction->move == MOVE_LOAD;
    return instruction->move == MOVE_PUSH || (assigns && instruction->reg == UNWIND_RSP) ||
           (instruction->clobbers & UNWIND_BIT(UNWIND_RSP));
}

/* Assembly often has .cfi_startproc and nothing more, which claims that rsp never moves. */
static void check_single_row(struct repairs *repairs, const struct span *row, struct cursor code) {
    if (!may_move_rsp(code))
        return;
    struct instruction instruction;
    for (uint64_t at = row->start; at < span_end(row); at += instruction.length) {
        if (!decode(repairs, &instruction, at) || moves_rsp(&instruction)) {
            spans_add(&repairs->rows, row->start, span_end(row), RULE_UNKNOWN);
            return;
        }
    }
}

/* After it has realigned a stack, GCC finds the saved registers through rbp, and goes on doing so
 * when the epilogue has restored rbp. */
static void check_realigned_exit(struct repairs *repairs, const struct span *row,
                                 const struct unwind_rule *rule) {
    struct unwind_rule restored = cfi_rule_at_depth(rule->offset);
    restored.base = rule->base;
    uint64_t at = row->start;
    for (bool has_left = rule->base == UNWIND_RSP; !has_left;) {
        struct instruction instruction;
        if (at >= span_end(row))
            return;
        if (!decode(repairs, &instruction, at)) {
            spans_add(&repairs->rows, at, span_end(row), RULE_STOP);
            return;
        }
        at += instruction.length;
        has_left = instruction.move == MOVE_LEAVE ||
                   (instruction.move == MOVE_POP && instruction.reg == UNWIND_RBP);
    }
    spans_add(&repairs->rows, at, span_end(row), table_builder_rule(repairs->builder, &restored));
}

/* Some of OpenSSL's epilogues adjust the depth by the wrong amount. */
static void check_return(struct repairs *repairs, const struct span *row, struct cursor code) {
    uint32_t size = 1 + cursor_accept(&code, REP);
    if (cursor_accept(&code, RET))
        spans_add(&repairs->rows, row->start, row->start + size, repairs->entry_rule);
}

static void check_row(struct repairs *repairs, const struct span *row, const struct span *function,
                      struct cursor code) {
    const struct unwind_rule rule = repairs->builder->rules.items[row->value];
    if (rule.kind != UNWIND_CFA || rule.return_offset != -8)
        return;
    if (row->value == repairs->entry_rule && row->size == function->size)
        check_single_row(repairs, row, code);
    else if (rule.saved_from_base && rule.saved_base == UNWIND_RBP)
        check_realigned_exit(repairs, row, &rule);
    else if (rule.base == UNWIND_RSP && rule.offset != 8)
        check_return(repairs, row, code);
}

void repairs_apply(struct table_builder *builder) {
    struct unwind_rule entry = cfi_rule_at_depth(8);
    struct repairs repairs = {.builder = builder,
                              .entry_rule = table_builder_rule(builder, &entry)};
    size_t next = 0;
    VECTOR_FOREACH (function, &builder->functions) {
        struct cursor code = image_at(&builder->image, function->start);
        for (; next < builder->rows.count && builder->rows.items[next].start < span_end(function);
             next++) {
            const struct span *row = &builder->rows.items[next];
            struct cursor rest = cursor_from(code, row->start - function->start);
            check_row(&repairs, row, function, cursor_take(&rest, row->size));
        }
    }
    spans_override(&builder->rows, &repairs.rows);
}
