/* Nothing marks a call that never returns, and what follows it belongs to another path or function.
 * So a contradiction is first blamed on the latest such suspect, and the run starts again. */
#include "unwind/x86_64/trace.h"

#define MAX_NODES (1U << 17)
#define MAX_DEAD_ENDS 64
#define STACK_ALIGNMENT 16
#define FUNCTION_ALIGNMENT 16

static void refute(struct trace *trace, uint64_t culprit) {
    if (trace->result != TRACE_REFUTED)
        trace->culprit = culprit;
    trace->result = TRACE_REFUTED;
}

static void support(struct trace *trace, enum trace_result result) {
    if (trace->result != TRACE_REFUTED && trace->result < result)
        trace->result = result;
}

static void judge(struct trace *trace, enum frame_verdict verdict, uint64_t suspect) {
    if (verdict == FRAME_DISAGREES)
        refute(trace, suspect);
    else if (verdict == FRAME_AGREES)
        support(trace, TRACE_CONFIRMED);
}

/* The path leaves for code that has its rules already, or is a function in its own right. */
static void leave(struct trace *trace, const struct trace_node *arrival,
                  const struct gap_byte *byte) {
    static const struct unwind_rule entry = {.kind = UNWIND_CFA, .base = UNWIND_RSP, .offset = 8};
    const struct table_builder *builder = trace->builder;
    const struct span *row = byte ? NULL : spans_find(&builder->rows, arrival->address);
    if (!byte && !row) {
        refute(trace, arrival->suspect);
        return;
    }
    const struct unwind_rule *rule = &builder->rules.items[byte ? byte->rule : row->value];
    if (byte && byte->is_start)
        rule = &entry;
    else if (byte)
        trace->entered_function = true;

    /* Go's and V8's routines jump to their error handlers from inside a frame. */
    if (!trace->start.has_end || !frame_state_has_frame_pointer(&arrival->state))
        judge(trace, frame_state_check_rule(&arrival->state, rule), arrival->suspect);
}

static bool precedes(const struct trace *trace, uint32_t a, uint32_t b) {
    return trace->nodes.items[a].address < trace->nodes.items[b].address;
}

/* Pending nodes form a heap by address, so that paths meet before what follows is visited. */
static void enqueue(struct trace *trace, uint32_t number) {
    if (trace->nodes.items[number].is_pending)
        return;
    trace->nodes.items[number].is_pending = true;
    size_t i = trace->pending.count;
    VECTOR_PUSH(&trace->pending, number);
    uint32_t *heap = trace->pending.items;
    for (; i > 0 && precedes(trace, number, heap[(i - 1) / 2]); i = (i - 1) / 2)
        heap[i] = heap[(i - 1) / 2];
    heap[i] = number;
}

static uint32_t dequeue(struct trace *trace) {
    uint32_t *heap = trace->pending.items;
    uint32_t first = heap[0];
    size_t count = --trace->pending.count;
    size_t i = 0;
    for (size_t child = 1; child < count; i = child, child = 2 * i + 1) {
        child += child + 1 < count && precedes(trace, heap[child + 1], heap[child]);
        if (!precedes(trace, heap[child], heap[count]))
            break;
        heap[i] = heap[child];
    }
    heap[i] = heap[count];
    trace->nodes.items[first].is_pending = false;
    return first;
}

static void meet(struct trace *trace, uint32_t number, const struct trace_node *arrival) {
    struct trace_node *node = &trace->nodes.items[number];
    bool is_only_path = node->from == arrival->from;
    bool is_better = node->from && frame_state_yields_to(&node->state, &arrival->state);
    if (!is_only_path)
        node->from = 0;
    if (is_only_path || is_better) {
        if (memcmp(&node->state, &arrival->state, sizeof(node->state)) != 0)
            enqueue(trace, number);
        node->state = arrival->state;
        return;
    }
    if (frame_state_yields_to(&arrival->state, &node->state))
        return;
    if (!frame_state_can_meet(&node->state, &arrival->state)) {
        bool blames_first = !arrival->follows_call && (node->follows_call || !arrival->suspect);
        refute(trace, blames_first ? node->suspect : arrival->suspect);
    } else if (frame_state_merge(&node->state, &arrival->state)) {
        enqueue(trace, number);
    }
}

static void add_node(struct trace *trace, const struct trace_node *arrival) {
    VECTOR_PUSH(&trace->nodes, *arrival);
    enqueue(trace, (uint32_t)trace->nodes.count - 1);
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    table_put(&trace->node_numbers, arrival->address, (void *)trace->nodes.count);

    struct trace_node *node = &trace->nodes.items[trace->nodes.count - 1];
    if (!instruction_decode(&node->instruction, &trace->builder->image, node->address)) {
        trace->nodes.count--;
        refute(trace, arrival->suspect);
    }
}

static bool is_beyond_function(const struct trace *trace, const struct trace_node *arrival,
                               const struct gap_byte *byte) {
    if (!byte || byte->is_start || byte->is_end || byte->is_mentioned)
        return true;
    /* Inside a function, compilers align only what is jumped to. */
    uint64_t at = arrival->address;
    return arrival->instruction.is_padding && at % FUNCTION_ALIGNMENT == 0 &&
           !byte->is_jump_target && !trace->start.has_end &&
           instruction_skip_padding(&trace->builder->image, at, at + 1) == at;
}

static void arrive(struct trace *trace, const struct trace_node *arrival) {
    const struct gap_byte *byte = gaps_at(trace->gaps, arrival->address);
    if (arrival->follows_call && is_beyond_function(trace, arrival, byte))
        return;

    uintptr_t known = (uintptr_t)table_get(&trace->node_numbers, arrival->address);
    if (known)
        meet(trace, (uint32_t)known - 1, arrival);
    else if (!byte || byte->is_start || byte->rule != RULE_UNKNOWN)
        leave(trace, arrival, byte);
    else
        add_node(trace, arrival);
}

/* A function that was run into from the end of another is off by one return address, so its calls
 * look misaligned. But compilers do not align the stack for a callee that they know needs none. */
static void check_alignment(struct trace *trace, struct trace_node *call) {
    int64_t depth = frame_state_depth(&call->state);
    if (trace->start.has_end || depth % STACK_ALIGNMENT == 0) {
        call->suspect = call->address;
        if (depth > 0)
            support(trace, TRACE_PLAUSIBLE);
        return;
    }
    const struct gap_byte *callee = gaps_at(trace->gaps, call->instruction.target);
    bool excused = (callee && callee->returns) || (trace->start.is_start && !call->suspect) ||
                   frame_state_has_frame_pointer(&call->state);
    if (!excused)
        refute(trace, call->suspect);
}

static bool is_dead_end(const struct trace *trace, uint64_t call) {
    VECTOR_FOREACH (dead_end, &trace->dead_ends) {
        if (*dead_end == call)
            return true;
    }
    return false;
}

static void visit(struct trace *trace, uint32_t number) {
    struct trace_node path = trace->nodes.items[number];
    const struct instruction *instruction = &path.instruction;
    if (instruction->flow == FLOW_RETURN)
        judge(trace, frame_state_check_return(&path.state), path.suspect);
    if (instruction->flow == FLOW_CALL) {
        check_alignment(trace, &path);
        if (is_dead_end(trace, path.address))
            return;
    }
    if (instruction->flow == FLOW_RETURN || instruction->flow == FLOW_HALT)
        return;

    if (!frame_state_apply(&path.state, instruction, number)) {
        refute(trace, path.suspect);
        return;
    }
    uint64_t next = path.address + instruction->length;
    path.from = next;
    path.follows_call =
        instruction->flow == FLOW_CALL || (path.follows_call && instruction->is_padding);
    if (instruction->flow != FLOW_CALL && instruction->target) {
        path.address = instruction->target;
        arrive(trace, &path);
    }
    if (instruction->flow != FLOW_JUMP && trace->result != TRACE_REFUTED) {
        path.address = next;
        arrive(trace, &path);
    }
}

static void explore(struct trace *trace, uint64_t start, const struct frame_state *state) {
    table_clear(&trace->node_numbers, NULL);
    trace->nodes.count = trace->pending.count = 0;
    trace->entered_function = false;
    trace->result = TRACE_UNTESTED;

    add_node(trace, &(struct trace_node){.address = start, .state = *state});
    while (trace->pending.count > 0 && trace->result != TRACE_REFUTED) {
        if (trace->budget == 0 || trace->nodes.count >= MAX_NODES) {
            refute(trace, 0);
            return;
        }
        trace->budget--;
        visit(trace, dequeue(trace));
    }
}

enum trace_result trace_run(struct trace *trace, uint64_t start, const struct frame_state *state) {
    trace->start = *gaps_at(trace->gaps, start);
    trace->dead_ends.count = 0;
    for (;;) {
        explore(trace, start, state);
        if (trace->result != TRACE_REFUTED || !trace->culprit ||
            trace->dead_ends.count == MAX_DEAD_ENDS || is_dead_end(trace, trace->culprit))
            return trace->result;
        VECTOR_PUSH(&trace->dead_ends, trace->culprit);
    }
}

void trace_clear(struct trace *trace) {
    table_clear(&trace->node_numbers, NULL);
    VECTOR_CLEAR(&trace->nodes);
    VECTOR_CLEAR(&trace->pending);
    VECTOR_CLEAR(&trace->dead_ends);
}
