#include "unwind/x86_64/analysis.h"

#include "unwind/x86_64/survey.h"
#include "unwind/x86_64/trace.h"

/* Instructions visited: a few seconds at most, and several times what ordinary code needs. */
#define MAX_BUDGET (12U << 20)
#define BUDGET_PER_BYTE 8
#define MIN_BUDGET 4096

#define MAX_SWITCHES 4
#define MAX_PADDING 64
#define ENTRY_DEPTH 8

struct analysis {
    struct table_builder *builder;
    struct gaps gaps;
    struct trace trace;
    struct frame_state entry;
    struct frame_state framed;
    /* The frames at the current function's indirect jumps. Code that no path reaches is either a
     * target of one of those, or the next function. */
    struct frame_state switches[MAX_SWITCHES];
    size_t switch_count;
    bool lost_track; /* of the current function, whose indirect jumps are then not known */
};

static bool is_indirect_jump(const struct trace_node *node) {
    return node->instruction.flow == FLOW_JUMP && !node->instruction.target;
}

static void remember_switch(struct analysis *analysis, const struct frame_state *state) {
    for (size_t i = 0; i < analysis->switch_count; i++) {
        if (frame_state_depth(&analysis->switches[i]) == frame_state_depth(state)) {
            analysis->switches[i] = *state;
            return;
        }
    }
    if (analysis->switch_count < MAX_SWITCHES)
        analysis->switches[analysis->switch_count++] = *state;
}

static void set_rule(struct analysis *analysis, uint64_t start, uint64_t end,
                     const struct frame_state *state) {
    struct unwind_rule rule = frame_state_rule(state);
    uint32_t number = table_builder_rule(analysis->builder, &rule);
    for (uint64_t at = start; at < end; at++) {
        struct gap_byte *byte = gaps_at(&analysis->gaps, at);
        if (byte && byte->rule == RULE_UNKNOWN && (at == start || !byte->is_start))
            byte->rule = number;
    }
}

/* Makes rules of the last trace. */
static void commit(struct analysis *analysis) {
    VECTOR_FOREACH (node, &analysis->trace.nodes) {
        uint64_t end = node->address + node->instruction.length;
        /* A call's last byte is looked up while the callee runs, and has changed registers. */
        if (node->instruction.flow == FLOW_CALL) {
            struct frame_state during = node->state;
            frame_state_apply(&during, &node->instruction,
                              (uint32_t)(node - analysis->trace.nodes.items));
            set_rule(analysis, end - 1, end, &during);
        }
        set_rule(analysis, node->address, end, &node->state);
        if (is_indirect_jump(node) && frame_state_check_return(&node->state) != FRAME_AGREES)
            remember_switch(analysis, &node->state);
    }
}

static void commit_function(struct analysis *analysis, struct gap_byte *first) {
    first->is_start |= !analysis->trace.entered_function;
    first->returns = analysis->trace.result == TRACE_CONFIRMED;
    commit(analysis);
}

/* Leaves the last trace's instructions to the kernel's guess, if that is likely to be right. */
static void note_frame_pointer(struct analysis *analysis) {
    VECTOR_FOREACH (node, &analysis->trace.nodes) {
        if (!frame_state_has_frame_pointer(&node->state))
            continue;
        for (uint8_t i = 0; i < node->instruction.length; i++) {
            struct gap_byte *byte = gaps_at(&analysis->gaps, node->address + i);
            if (byte)
                byte->keeps_frame_pointer = true;
        }
    }
}

static void analyse_function(struct analysis *analysis, uint64_t start, struct gap_byte *first) {
    analysis->switch_count = 0;
    analysis->lost_track = trace_run(&analysis->trace, start, &analysis->entry) == TRACE_REFUTED;
    if (analysis->lost_track)
        note_frame_pointer(analysis);
    else
        commit_function(analysis, first);
}

static bool ends_in_tail_call(const struct trace *trace) {
    VECTOR_FOREACH (node, &trace->nodes) {
        if (is_indirect_jump(node) && frame_state_depth(&node->state) == ENTRY_DEPTH)
            return true;
    }
    return false;
}

/* Whether the last trace ends in an indirect jump whose frame fits the code after it. Overwrites
 * the trace. */
static bool first_case_confirms(struct analysis *analysis) {
    VECTOR_FOREACH (node, &analysis->trace.nodes) {
        if (!is_indirect_jump(node) || frame_state_depth(&node->state) == ENTRY_DEPTH)
            continue;
        struct frame_state state = node->state;
        uint64_t next = node->address + node->instruction.length;
        next = instruction_skip_padding(&analysis->builder->image, next, next + MAX_PADDING);
        const struct gap_byte *byte = gaps_at(&analysis->gaps, next);
        return byte && !byte->is_start &&
               trace_run(&analysis->trace, next, &state) == TRACE_CONFIRMED;
    }
    return false;
}

/* Tries each frame that code which nothing is known to reach could be running in. Short of proof,
 * only a function's entry is believed, and only if nothing else would fit. */
static void analyse_orphan(struct analysis *analysis, uint64_t start, struct gap_byte *first) {
    struct trace *trace = &analysis->trace;
    bool may_be_case = analysis->lost_track || first->is_cold;
    for (size_t i = 0; i < analysis->switch_count; i++) {
        enum trace_result result = trace_run(trace, start, &analysis->switches[i]);
        if (result == TRACE_CONFIRMED) {
            commit(analysis);
            return;
        }
        may_be_case |= result != TRACE_REFUTED;
    }

    enum trace_result result = trace_run(trace, start, &analysis->entry);
    bool likely =
        result == TRACE_PLAUSIBLE || (result == TRACE_UNTESTED && ends_in_tail_call(trace));
    if (result == TRACE_CONFIRMED || (likely && !may_be_case)) {
        commit_function(analysis, first);
        return;
    }
    note_frame_pointer(analysis);
    if (result != TRACE_REFUTED && first_case_confirms(analysis) &&
        trace_run(trace, start, &analysis->entry) != TRACE_REFUTED)
        commit_function(analysis, first);
    else if (trace_run(trace, start, &analysis->framed) == TRACE_CONFIRMED)
        commit(analysis);
}

/* The address after the straight run of instructions from `at`, where another may begin. */
static uint64_t skip_block(struct analysis *analysis, uint64_t at, uint64_t end) {
    while (analysis->trace.budget > 0) {
        analysis->trace.budget--;
        struct instruction instruction;
        if (!instruction_decode(&instruction, &analysis->builder->image, at))
            return at + 1;
        for (uint8_t i = 0; i < instruction.length; i++) {
            const struct gap_byte *byte = ++at < end ? gaps_at(&analysis->gaps, at) : NULL;
            if (!byte || byte->is_start || byte->is_end || byte->rule != RULE_UNKNOWN)
                return at;
        }
        if (instruction.flow != FLOW_NEXT && instruction.flow != FLOW_BRANCH)
            return at;
    }
    return end;
}

/* The end of the padding at `at`, which stops short of any function that starts with a nop. */
static uint64_t skip_padding(const struct analysis *analysis, uint64_t at, uint64_t end) {
    while (at < end) {
        const struct gap_byte *byte = gaps_at(&analysis->gaps, at);
        if (byte->is_start || byte->rule != RULE_UNKNOWN)
            break;
        uint64_t next = instruction_skip_padding(&analysis->builder->image, at, at + 1);
        if (next == at)
            break;
        at = next;
    }
    return at;
}

static void analyse_range(struct analysis *analysis, const struct span *range) {
    struct gap_byte *bytes = gaps_at(&analysis->gaps, range->start);
    uint64_t end = span_end(range);
    analysis->switch_count = 0;
    analysis->lost_track = false;
    for (uint64_t at = range->start; at < end && analysis->trace.budget > 0;) {
        struct gap_byte *byte = &bytes[at - range->start];
        uint64_t code = skip_padding(analysis, at, end);
        if (byte->rule != RULE_UNKNOWN || code > at) {
            at = code > at ? code : at + 1;
            continue;
        }
        if (byte->is_start)
            analyse_function(analysis, at, byte);
        else
            analyse_orphan(analysis, at, byte);
        if (byte->rule == RULE_UNKNOWN)
            at = skip_block(analysis, at, end);
    }
}

static uint32_t final_rule(const struct table_builder *builder, uint64_t address,
                           const struct gap_byte *byte) {
    if (byte->rule > RULE_STOP)
        return byte->rule;
    const struct span *fallback = spans_find(&builder->fallbacks, address);
    if (fallback)
        return fallback->value;
    return byte->keeps_frame_pointer ? RULE_UNKNOWN : RULE_STOP;
}

static void add_results(const struct analysis *analysis, const struct span *range,
                        struct spans *rows, struct spans *functions) {
    const struct gap_byte *bytes = gaps_at(&analysis->gaps, range->start);
    struct span *function = NULL;
    for (uint32_t i = 0; i < range->size; i++) {
        uint64_t at = range->start + i;
        uint32_t rule = final_rule(analysis->builder, at, &bytes[i]);
        if (i > 0 && rows->items[rows->count - 1].value == rule)
            rows->items[rows->count - 1].size++;
        else
            spans_add(rows, at, at + 1, rule);

        if (bytes[i].is_start) {
            spans_add(functions, at, at + 1, 0);
            function = &functions->items[functions->count - 1];
        } else if (bytes[i].is_end) {
            function = NULL;
        } else if (function && bytes[i].rule != RULE_UNKNOWN) {
            function->size = (uint32_t)(at + 1 - function->start);
        }
    }
}

void analysis_fill_gaps(struct table_builder *builder, Elf *debug) {
    struct analysis analysis = {.builder = builder};
    struct spans rows = gaps_find(builder);
    survey_absorb_padding(builder, &rows);
    /* With no decoder not even the fallbacks apply: they hold only past a switch of stacks. */
    struct spans code =
        instruction_has_decoder ? survey_find_code(&builder->image, &rows) : (struct spans){0};
    gaps_init(&analysis.gaps, &code, builder, debug);
    survey_mark_references(&builder->image, &analysis.gaps);
    VECTOR_FOREACH (gap, &rows)
        gap->value = RULE_STOP;
    spans_override(&builder->rows, &rows);

    uint64_t budget = MIN_BUDGET;
    VECTOR_FOREACH (range, &analysis.gaps.ranges)
        budget += (uint64_t)range->size * BUDGET_PER_BYTE;
    analysis.trace =
        (struct trace){builder, &analysis.gaps, budget < MAX_BUDGET ? budget : MAX_BUDGET};
    frame_state_init(&analysis.entry);
    frame_state_init_framed(&analysis.framed);

    VECTOR_FOREACH (range, &analysis.gaps.ranges)
        analyse_range(&analysis, range);

    struct spans functions = {0};
    VECTOR_FOREACH (range, &analysis.gaps.ranges)
        add_results(&analysis, range, &rows, &functions);
    spans_override(&builder->rows, &rows);
    spans_fill(&builder->functions, &functions);
    trace_clear(&analysis.trace);
    gaps_clear(&analysis.gaps);
}
