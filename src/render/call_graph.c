#include "render/call_graph.h"

#include <math.h>
#include <string.h>

#include "util/table.h"

/* Shares of the total below which nothing is shown. */
static const double lightest_node = 0.005;
static const double lightest_edge = 0.005;

struct function {
    struct call_node node;
    const struct joint_stack *counted; /* the last stack added to node.cumulative */
    uint32_t shown_plus_one;
};

struct call {
    struct call_edge edge;
    const struct joint_stack *counted;
};

static double larger(struct weights weights) {
    return fmax(weights.value, weights.base);
}

/* Processes and threads are not functions. A stack that has nothing else keeps the last of them. */
static size_t first_function(const struct joint_stack *stack) {
    return stack->owner_depth < stack->waiter_depth ? stack->owner_depth : stack->waiter_depth - 1;
}

static void weigh_functions(const struct joint_stacks *joint, struct function *functions) {
    VECTOR_FOREACH (stack, &joint->stacks) {
        for (size_t level = first_function(stack); level < stack->depth; level++) {
            if (level == stack->waiter_depth)
                continue;
            uint32_t name = joint_stack_name(stack, level);
            struct function *function = &functions[name];
            function->node.name = joint->names.items[name];
            function->node.style = joint->styles.items[name];
            if (function->counted != stack)
                weights_add(&function->node.cumulative, stack->weights);
            function->counted = stack;
            if (level == stack->depth - 1)
                weights_add(&function->node.flat, stack->weights);
        }
    }
}

/* By cumulative weight alone, long chains of callers would crowd out the code that does the work.
 * In a comparison it is change that counts, with a little for size to keep the context. */
static double importance(const struct call_node *node) {
    return fabs(node->flat.value - node->flat.base) +
           fabs(node->cumulative.value - node->cumulative.base) / 8 + larger(node->cumulative) / 64;
}

static int compare_functions(const void *first, const void *second) {
    const struct call_node *a = &(*(const struct function *const *)first)->node;
    const struct call_node *b = &(*(const struct function *const *)second)->node;
    if (importance(a) != importance(b))
        return importance(a) > importance(b) ? -1 : 1;
    return strcmp(a->name, b->name);
}

static void choose_nodes(struct call_graph *graph, struct function *functions, size_t count,
                         size_t node_limit) {
    CLEANUP(freep) struct function **ranked = xcalloc(count, sizeof(struct function *));
    double heaviest = 0;
    for (size_t i = 0; i < count; i++) {
        if (functions[i].counted)
            ranked[graph->function_count++] = &functions[i];
        heaviest = fmax(heaviest, larger(functions[i].node.cumulative));
    }
    qsort(ranked, graph->function_count, sizeof(struct function *), compare_functions);

    /* Measured against the heaviest, so that a profile with no common root still shows some. */
    for (size_t i = 0; i < graph->function_count && graph->nodes.count < node_limit; i++) {
        if (larger(ranked[i]->node.cumulative) < heaviest * lightest_node)
            continue;
        VECTOR_PUSH(&graph->nodes, ranked[i]->node);
        ranked[i]->shown_plus_one = (uint32_t)graph->nodes.count;
    }
}

static void add_call(struct table *calls, struct call_edge edge, const struct joint_stack *stack) {
    uint64_t key = (uint64_t)edge.caller << 32 | edge.callee;
    struct call *call = table_get(calls, key);
    if (!call) {
        call = NEW(struct call);
        call->edge = edge;
        table_put(calls, key, call);
    }
    call->edge.indirect |= edge.indirect;
    if (call->counted != stack)
        weights_add(&call->edge.weights, stack->weights);
    call->counted = stack;
}

/* Follows the frames from `first` to `last`, which for a waker is backwards. */
static void weigh_path(const struct joint_stack *stack, size_t first, size_t last,
                       const struct function *functions, struct table *calls) {
    uint32_t caller = 0;
    bool indirect = false;
    size_t steps = first < last ? last - first : first - last;
    for (size_t step = 0; step <= steps; step++) {
        size_t level = first < last ? first + step : first - step;
        if (level == stack->waiter_depth)
            continue;
        uint32_t callee = functions[joint_stack_name(stack, level)].shown_plus_one;
        if (callee && caller && callee != caller)
            add_call(calls, (struct call_edge){caller - 1, callee - 1, .indirect = indirect},
                     stack);
        indirect = !callee;
        caller = callee ? callee : caller;
    }
}

/* A waiter's calls and its waker's meet in the waiter's state. */
static void weigh_calls(const struct joint_stacks *joint, const struct function *functions,
                        struct table *calls) {
    VECTOR_FOREACH (stack, &joint->stacks) {
        weigh_path(stack, first_function(stack), stack->waiter_depth - 1, functions, calls);
        if (stack->waiter_depth < stack->depth)
            weigh_path(stack, stack->depth - 1, stack->waiter_depth - 1, functions, calls);
    }
}

static int compare_edges(const void *first, const void *second) {
    const struct call_edge *a = first;
    const struct call_edge *b = second;
    if (larger(a->weights) != larger(b->weights))
        return larger(a->weights) > larger(b->weights) ? -1 : 1;
    if (a->caller != b->caller)
        return a->caller < b->caller ? -1 : 1;
    return a->callee < b->callee ? -1 : 1;
}

/* Each node keeps its heaviest caller whatever it weighs, so that none floats free. Other edges
 * are limited in number, since the time that Graphviz takes grows steeply with them. */
static void choose_edges(struct call_graph *graph, const struct table *calls) {
    const struct call *call;
    TABLE_FOREACH (call, calls)
        VECTOR_PUSH(&graph->edges, call->edge);
    if (graph->edges.count == 0)
        return;
    qsort(graph->edges.items, graph->edges.count, sizeof(struct call_edge), compare_edges);

    CLEANUP(freep) bool *has_caller = xcalloc(graph->nodes.count, sizeof(bool));
    size_t kept = 0;
    VECTOR_FOREACH (edge, &graph->edges) {
        bool heavy = larger(edge->weights) >= larger(graph->total) * lightest_edge;
        if (!has_caller[edge->callee] || (heavy && kept < 2 * graph->nodes.count))
            graph->edges.items[kept++] = *edge;
        has_caller[edge->callee] = true;
    }
    graph->edges.count = kept;
}

void call_graph_init(struct call_graph *graph, const struct selection *selection,
                     size_t node_limit) {
    CLEANUP(joint_stacks_clear) struct joint_stacks joint;
    joint_stacks_init(&joint, selection);
    *graph = (struct call_graph){.total = joint.total};

    CLEANUP(freep) struct function *functions = xcalloc(joint.names.count, sizeof(*functions));
    weigh_functions(&joint, functions);
    choose_nodes(graph, functions, joint.names.count, node_limit);

    struct table calls = {0};
    weigh_calls(&joint, functions, &calls);
    choose_edges(graph, &calls);
    table_clear(&calls, free);
}

void call_graph_clear(struct call_graph *graph) {
    VECTOR_CLEAR(&graph->nodes);
    VECTOR_CLEAR(&graph->edges);
}
