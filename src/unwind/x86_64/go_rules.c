#include "unwind/x86_64/go_rules.h"

#include "unwind/gopclntab.h"
#include "unwind/x86_64/cfi_rule.h"

#define PUSH_RBP 0x55
#define RET 0xc3
#define SAVED_RBP 1
/* Where a goroutine's descriptor keeps its stack pointer while it is on the system stack. */
#define G_SAVED_SP 56

static bool is_named(const struct go_function *function, const char *name) {
    return strcmp(function->name, name) == 0;
}

/* Go code keeps only rbp for its caller, at the top of any frame. */
static struct unwind_rule frame_rule(int32_t size) {
    if (size < 0 || size > INT32_MAX - 8)
        return (struct unwind_rule){.kind = UNWIND_STOP};
    struct unwind_rule rule = cfi_rule_at_depth(size + 8);
    for (int i = 0; i < UNWIND_SAVED_COUNT; i++)
        rule.saved[i] = UNWIND_SAVED_LOST;
    rule.saved[SAVED_RBP] = size > 0 ? -2 : UNWIND_SAVED_SAME;
    return rule;
}

/* The rule for where a function has left its caller's stack, and no register leads back. That is
 * the bottom of the system stack. But C code keeps r14, the goroutine that called it. */
static uint32_t switched_rule(struct table_builder *builder, const struct go_function *function) {
    if (!is_named(function, "runtime.asmcgocall"))
        return RULE_END;
    struct cursor code = image_at(&builder->image, function->start);
    if (cursor_accept(&code, PUSH_RBP)) /* since Go 1.21, when the frame pointer leads back */
        return RULE_STOP;
    struct unwind_rule rule = frame_rule(0);
    rule.kind = UNWIND_CFA_INDIRECT;
    rule.base = UNWIND_R14;
    rule.offset = G_SAVED_SP;
    rule.addend = 8;
    return table_builder_rule(builder, &rule);
}

/* These save registers for C, or pass C's on. */
static bool borders_on_c(const struct go_function *function) {
    return is_named(function, "crosscall2") || is_named(function, "runtime.sigtramp") ||
           is_named(function, "runtime.asmcgocall_landingpad") ||
           is_named(function, "gosave_systemstack_switch") ||
           is_named(function, "_cgo_topofstack") ||
           strncmp(function->name, "runtime.sigreturn", strlen("runtime.sigreturn")) == 0;
}

/* A callback from C can move its goroutine's stack, and the C frames' way back to it goes stale. */
static bool is_bottom(const struct go_function *function) {
    return (function->flags & GO_TOP_FRAME) || is_named(function, "runtime.cgocallback");
}

/* Before Go 1.21 a frame is made first, and then gets rbp by mov %rbp, offset(%rsp). */
static void add_range(struct table_builder *builder, const struct go_frame_size *range,
                      struct spans *rows) {
    enum {
        WITH_SHORT_OFFSET = 0x246c8948,
        WITH_LONG_OFFSET = 0x24ac8948
    };
    struct cursor code = image_at(&builder->image, range->start);
    uint64_t first = cursor_unsigned(&code, 4);
    uint64_t saved_at = range->start + (first == WITH_SHORT_OFFSET  ? 5
                                        : first == WITH_LONG_OFFSET ? 8
                                                                    : 0);

    struct unwind_rule rule = frame_rule(range->size);
    if (saved_at > range->start) {
        struct unwind_rule unsaved = rule;
        unsaved.saved[SAVED_RBP] = UNWIND_SAVED_SAME;
        spans_add(rows, range->start, saved_at, table_builder_rule(builder, &unsaved));
    }
    spans_add(rows, saved_at, range->end, table_builder_rule(builder, &rule));
}

/* Whatever a function did to its stack pointer, at its ret that points to the return address. */
static void add_switcher_fallbacks(struct table_builder *builder, struct go_function *function) {
    uint32_t switched = switched_rule(builder, function);
    struct unwind_rule returning = frame_rule(0);
    uint64_t from = function->start;
    for (struct go_frame_size range = {0}; go_function_next_frame_size(function, &range);) {
        struct cursor code = image_at(&builder->image, range.start);
        if (range.size != 0 || !cursor_accept(&code, RET))
            continue;
        spans_add(&builder->fallbacks, from, range.start, switched);
        from = range.start + 1;
        spans_add(&builder->fallbacks, range.start, from, table_builder_rule(builder, &returning));
    }
    spans_add(&builder->fallbacks, from, function->end, switched);
}

/* Where the code of a function that writes the stack pointer stops having a caller. mcall gives up
 * its goroutine, which may run on elsewhere, yet since Go 1.21 leaves rbp in its stack. */
static uint64_t end_of_callers(const struct image *image, const struct go_function *function) {
    static const char call_r12[] = "\x41\xff\xd4";
    if (!is_named(function, "runtime.mcall"))
        return function->end;
    struct cursor code = image_at(image, function->start);
    code = cursor_take(&code, function->end - function->start);
    const uint8_t *call =
        code.failed ? NULL : memmem(code.at, cursor_left(&code), call_r12, strlen(call_r12));
    return call ? function->start + (call - code.at) : function->end;
}

static void add_function(struct table_builder *builder, struct go_function *function,
                         struct spans *rows) {
    if (borders_on_c(function)) {
        spans_add(rows, function->start, function->end, RULE_UNKNOWN);
    } else if (is_bottom(function)) {
        spans_add(rows, function->start, function->end, RULE_END);
    } else if (function->flags & GO_WRITES_SP) {
        uint64_t end = end_of_callers(&builder->image, function);
        spans_add(rows, function->start, end, RULE_UNKNOWN);
        spans_add(rows, end, function->end, RULE_END);
        add_switcher_fallbacks(builder, function);
    } else {
        for (struct go_frame_size range = {0}; go_function_next_frame_size(function, &range);)
            add_range(builder, &range, rows);
    }
}

void go_rules_add(struct table_builder *builder) {
    struct gopclntab table;
    if (!gopclntab_open(&table, builder->image.elf))
        return;

    struct spans rows = {0};
    struct spans functions = {0};
    for (struct go_function function; gopclntab_next(&table, &function);) {
        if (!image_is_code(&builder->image, function.start, function.end))
            continue;
        spans_add(&functions, function.start, function.end, 0);
        add_function(builder, &function, &rows);
    }
    spans_fill(&builder->rows, &rows);
    spans_fill(&builder->functions, &functions);
}
