/* Stacks merged into the tree that a flame graph draws. */
#pragma once

#include "render/stacks.h"

/* The name of node 0. */
#define FLAME_ROOT UINT32_MAX

struct flame_weights {
    struct weights sides;
    double waiting; /* the part of sides.value spent off the CPU */
};

struct flame_node {
    uint32_t name; /* in joint.names */
    uint32_t depth;
    struct flame_weights total;
    struct flame_weights own;
};

struct flame_tree {
    struct joint_stacks joint;
    VECTOR(struct flame_node) nodes; /* depth first, with children in the order of their names */
};

/* With `reverse`, stacks start at their innermost frame. To stay within `node_limit`, which is at
 * least 2, the narrowest children of a node merge into a last child, FRAME_SMALL. */
void flame_tree_init(struct flame_tree *tree, const struct selection *selection, bool reverse,
                     size_t node_limit);
void flame_tree_clear(struct flame_tree *tree);

/* In a differential both sides count, so that code that is gone has a width too. */
static inline double flame_width(struct flame_weights weights) {
    return weights.sides.value + weights.sides.base;
}

static inline const char *flame_node_name(const struct flame_tree *tree,
                                          const struct flame_node *node) {
    return node->name == FLAME_ROOT ? "all" : tree->joint.names.items[node->name];
}
