/* The functions that matter most, and the calls between them. */
#pragma once

#include "render/stacks.h"

/* Recursion counts once, in nodes and in edges. */
struct call_node {
    const char *name;
    enum frame_style style;
    struct weights flat;
    struct weights cumulative;
};

struct call_edge {
    uint32_t caller; /* in `nodes` */
    uint32_t callee;
    struct weights weights;
    bool indirect; /* some of these calls pass through functions that are not shown */
};

/* Points into the selection, which must outlive it. */
struct call_graph {
    VECTOR(struct call_node) nodes; /* the most important first */
    VECTOR(struct call_edge) edges; /* the heaviest first */
    struct weights total;
    size_t function_count; /* before pruning */
};

void call_graph_init(struct call_graph *graph, const struct selection *selection,
                     size_t node_limit);
void call_graph_clear(struct call_graph *graph);

/* `title` may be NULL. Write errors are left in the stream. */
void call_graph_write_dot(FILE *stream, const struct call_graph *graph,
                          const struct selection *selection, const char *title);
