#include "unwind/x86_64/cfi_rule.h"

#include <dwarf.h>

/* Where the kernel's signal frame keeps the interrupted rsp and rip. */
#define SIGNAL_RSP_OFFSET 160
#define SIGNAL_RIP_OFFSET 168

static const struct unwind_rule stop = {.kind = UNWIND_STOP};

/* Each parse_ function consumes its form and returns true, or consumes nothing. */

static bool parse_register(struct cursor *expression, uint8_t *base, int32_t *offset) {
    struct cursor rest = *expression;
    unsigned number = cursor_byte(&rest) - (unsigned)DW_OP_breg0;
    int64_t value = cursor_sleb(&rest);
    if (rest.failed || number >= UNWIND_REGISTERS || value != (int32_t)value)
        return false;
    *base = (uint8_t)number;
    *offset = (int32_t)value;
    *expression = rest;
    return true;
}

static int64_t read_constant(struct cursor *expression) {
    uint8_t opcode = cursor_byte(expression);
    if (opcode >= DW_OP_lit0 && opcode <= DW_OP_lit31)
        return opcode - DW_OP_lit0;
    if (opcode == DW_OP_constu || opcode == DW_OP_consts)
        return (int64_t)cursor_leb128(expression, opcode == DW_OP_consts);
    if (opcode < DW_OP_const1u || opcode > DW_OP_const8s) {
        cursor_skip(expression, UINT64_MAX);
        return 0;
    }
    size_t size = 1U << (opcode - DW_OP_const1u) / 2;
    return (opcode - DW_OP_const1u) % 2 ? cursor_signed(expression, size)
                                        : (int64_t)cursor_unsigned(expression, size);
}

/* Adds a constant to `sum`. */
static bool parse_addition(struct cursor *expression, int32_t *sum) {
    struct cursor rest = *expression;
    bool subtracts = false;
    int64_t value = 0;
    if (cursor_accept(&rest, DW_OP_plus_uconst)) {
        value = (int64_t)cursor_uleb(&rest);
    } else {
        value = read_constant(&rest);
        subtracts = cursor_accept(&rest, DW_OP_minus);
        if (!subtracts && !cursor_accept(&rest, DW_OP_plus))
            return false;
    }
    int32_t result = 0;
    if (rest.failed || (subtracts ? __builtin_sub_overflow(*sum, value, &result)
                                  : __builtin_add_overflow(*sum, value, &result)))
        return false;
    *sum = result;
    *expression = rest;
    return true;
}

/* + index * scale, where OpenSSL keeps the old rsp beyond an array of variable size. */
static bool parse_index(struct cursor *expression, struct unwind_rule *cfa) {
    struct cursor rest = *expression;
    uint8_t index = 0;
    int32_t offset = 0;
    if (!parse_register(&rest, &index, &offset) || offset != 0)
        return false;
    int64_t scale = read_constant(&rest);
    if (scale < 1 || scale > UINT8_MAX || !cursor_accept(&rest, DW_OP_mul) ||
        !cursor_accept(&rest, DW_OP_plus))
        return false;
    cfa->index = index;
    cfa->index_scale = (uint8_t)scale;
    *expression = rest;
    return true;
}

/* + ((rip & 15) >= threshold) << 3, with which linkers describe every entry of a PLT at once. */
static bool parse_plt(struct cursor *expression, int32_t *threshold) {
    struct cursor rest = *expression;
    if (!cursor_accept(&rest, DW_OP_breg0 + CFI_RETURN_COLUMN) || !cursor_accept(&rest, 0) ||
        !cursor_accept(&rest, DW_OP_lit15) || !cursor_accept(&rest, DW_OP_and))
        return false;
    int64_t value = read_constant(&rest);
    if (value < 0 || value > 15 || !cursor_accept(&rest, DW_OP_ge) ||
        !cursor_accept(&rest, DW_OP_lit3) || !cursor_accept(&rest, DW_OP_shl) ||
        !cursor_accept(&rest, DW_OP_plus))
        return false;
    *threshold = (int32_t)value;
    *expression = rest;
    return true;
}

struct unwind_rule cfi_cfa_from_expression(struct cursor expression) {
    struct unwind_rule cfa = {.kind = UNWIND_CFA};
    if (!parse_register(&expression, &cfa.base, &cfa.offset))
        return stop;

    if (parse_plt(&expression, &cfa.addend)) {
        cfa.kind = UNWIND_PLT;
    } else {
        bool indexed = parse_index(&expression, &cfa);
        parse_addition(&expression, &cfa.offset);
        if (cursor_accept(&expression, DW_OP_deref)) {
            cfa.kind = UNWIND_CFA_INDIRECT;
            parse_addition(&expression, &cfa.addend);
        } else if (indexed) {
            return stop;
        }
    }
    return cursor_left(&expression) == 0 ? cfa : stop;
}

struct cfi_column cfi_column_from_expression(struct cursor expression, enum cfi_place place) {
    struct cfi_column column = {.place = place};
    if (parse_register(&expression, &column.base, &column.offset) && cursor_left(&expression) == 0)
        return column;
    return (struct cfi_column){.place = CFI_ELSEWHERE};
}

static bool is_signal_frame(const struct cfi_row *row) {
    const struct cfi_column *rip = &row->columns[CFI_RETURN_COLUMN];
    return row->cfa.kind == UNWIND_CFA_INDIRECT && row->cfa.base == UNWIND_RSP &&
           row->cfa.offset == SIGNAL_RSP_OFFSET && rip->place == CFI_AT_REGISTER &&
           rip->base == UNWIND_RSP && rip->offset == SIGNAL_RIP_OFFSET;
}

/* Restates a place in memory so that it counts from the CFA of `rule` if it can, and otherwise from
 * a register. `described` is the CFA of the column's row, which may be another. */
static struct cfi_column rebase(struct cfi_column column, const struct unwind_rule *described,
                                const struct unwind_rule *rule) {
    bool overflows = false;
    if (column.place == CFI_AT_CFA && described != rule) {
        column.place = CFI_AT_REGISTER;
        column.base = described->base;
        overflows = __builtin_add_overflow(column.offset, described->offset, &column.offset);
    }
    if (column.place == CFI_AT_REGISTER && rule->kind == UNWIND_CFA && column.base == rule->base) {
        column.place = CFI_AT_CFA;
        overflows |= __builtin_sub_overflow(column.offset, rule->offset, &column.offset);
    }
    return overflows ? (struct cfi_column){.place = CFI_ELSEWHERE} : column;
}

static bool set_return_address(struct unwind_rule *rule, struct cfi_column column) {
    if (column.place == CFI_IN_REGISTER && column.offset == 0) {
        rule->return_register = column.base;
        return true;
    }
    rule->return_register = UNWIND_RETURN_ON_STACK;
    rule->return_offset = (int16_t)column.offset;
    return column.place == CFI_AT_CFA && rule->return_offset == column.offset;
}

static void set_saved(struct unwind_rule *rule, int i, struct cfi_column column) {
    int32_t words = column.offset / 8;
    rule->saved[i] = UNWIND_SAVED_LOST;
    if (column.offset % 8 != 0 || words != (int16_t)words)
        return;

    if (column.place == CFI_AT_CFA && words != UNWIND_SAVED_SAME) {
        rule->saved[i] = (int16_t)words;
    } else if (column.place == CFI_AT_REGISTER &&
               (!rule->saved_from_base || rule->saved_base == column.base)) {
        rule->saved[i] = (int16_t)words;
        rule->saved_base = column.base;
        rule->saved_from_base |= 1U << i;
    }
}

struct unwind_rule cfi_rule_from_row(const struct cfi_row *row) {
    if (row->columns[CFI_RETURN_COLUMN].place == CFI_UNDEFINED)
        return (struct unwind_rule){.kind = UNWIND_END};
    if (is_signal_frame(row))
        return (struct unwind_rule){.kind = UNWIND_SIGNAL};

    /* A rule's CFA is the caller's rsp. longjmp's is the jmp_buf, and rsp has its own column. */
    struct unwind_rule rule = row->cfa;
    const struct unwind_rule *described = &rule;
    struct cfi_column rsp = row->columns[UNWIND_RSP];
    if (rsp.place != CFI_SAME) {
        if (row->cfa.kind != UNWIND_CFA || rsp.place == CFI_UNDEFINED || rsp.place == CFI_ELSEWHERE)
            return stop;
        described = &row->cfa;
        rsp = rebase(rsp, described, &stop);
        rule = (struct unwind_rule){
            .kind = rsp.place == CFI_IN_REGISTER   ? UNWIND_CFA
                    : rsp.place == CFI_AT_REGISTER ? UNWIND_CFA_INDIRECT
                                                   : UNWIND_STOP,
            .base = rsp.base,
            .offset = rsp.offset,
        };
    }

    if (rule.kind == UNWIND_STOP ||
        !set_return_address(&rule, rebase(row->columns[CFI_RETURN_COLUMN], described, &rule)))
        return stop;
    for (int i = 0; i < UNWIND_SAVED_COUNT; i++) {
        struct cfi_column column = row->columns[UNWIND_SAVED_REGISTER(i)];
        if (column.place != CFI_SAME)
            set_saved(&rule, i, rebase(column, described, &rule));
    }
    return rule;
}

struct unwind_rule cfi_rule_at_depth(int32_t depth) {
    return (struct unwind_rule){.kind = UNWIND_CFA,
                                .base = UNWIND_RSP,
                                .offset = depth,
                                .return_offset = -8,
                                .return_register = UNWIND_RETURN_ON_STACK};
}
