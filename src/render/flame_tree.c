#include "render/flame_tree.h"

#include "render/order.h"
#include "render/palette.h"

enum {
    FETCH_AHEAD = 8
};

/* A node whose descendants are still being added. */
struct open_node {
    size_t index;
    struct flame_weights small; /* of the children that were dropped */
};

struct builder {
    struct flame_tree *tree;
    bool reverse;
    const struct ordered_stack *order;
    const bool *ends_a_wait; /* by name */
    VECTOR(struct open_node) open;
};

static void flame_weights_add(struct flame_weights *sum, struct flame_weights more) {
    weights_add(&sum->sides, more.sides);
    sum->waiting += more.waiting;
}

static void open_node(struct builder *builder, uint32_t name) {
    struct flame_node node = {.name = name, .depth = (uint32_t)builder->open.count};
    VECTOR_PUSH(&builder->open, (struct open_node){.index = builder->tree->nodes.count});
    VECTOR_PUSH(&builder->tree->nodes, node);
}

static void close_node(struct builder *builder, double narrowest) {
    struct flame_tree *tree = builder->tree;
    struct open_node closed = builder->open.items[--builder->open.count];
    struct flame_node *node = &tree->nodes.items[closed.index];
    flame_weights_add(&node->total, node->own);

    if (builder->open.count > 0) {
        struct open_node *parent = &builder->open.items[builder->open.count - 1];
        flame_weights_add(&tree->nodes.items[parent->index].total, node->total);
        if (flame_width(node->total) < narrowest || node->name == tree->joint.small_name) {
            flame_weights_add(&parent->small, node->total);
            tree->nodes.count = closed.index; /* its descendants are all that follows it */
            return;
        }
    }
    struct flame_node small = {tree->joint.small_name, node->depth + 1, closed.small, closed.small};
    if (flame_width(closed.small) > 0)
        VECTOR_PUSH(&tree->nodes, small);
}

/* In sorted order the stacks lie all over memory, so they are fetched a few turns ahead. */
static const struct joint_stack *stack_at(const struct builder *builder, size_t place) {
    const struct joint_stacks *joint = &builder->tree->joint;
    if (place + 2 * FETCH_AHEAD < joint->stacks.count) {
        const struct ordered_stack *soon = &builder->order[place + FETCH_AHEAD];
        const struct joint_stack *stack = &joint->stacks.items[soon->index];
        __builtin_prefetch(&stack->frames[stack->depth - 1]);
        __builtin_prefetch(&stack->frames[builder->reverse ? 0 : soon->shared]);
        __builtin_prefetch(&joint->stacks.items[soon[FETCH_AHEAD].index]);
    }
    return &joint->stacks.items[builder->order[place].index];
}

/* Gives up, and returns false, once the tree is sure to have too many nodes. */
static bool build(struct builder *builder, double narrowest, size_t node_limit) {
    struct flame_tree *tree = builder->tree;
    tree->nodes.count = builder->open.count = 0;
    open_node(builder, FLAME_ROOT);

    for (size_t i = 0; i < tree->joint.stacks.count; i++) {
        const struct joint_stack *stack = stack_at(builder, i);
        while (builder->open.count > builder->order[i].shared + 1)
            close_node(builder, narrowest);
        if (tree->nodes.count - builder->open.count > node_limit)
            return false;
        for (size_t level = builder->order[i].shared; level < stack->depth; level++)
            open_node(builder, joint_stack_name_from(stack, level, builder->reverse));

        struct flame_node *last = &tree->nodes.items[builder->open.items[stack->depth].index];
        bool waited = builder->ends_a_wait[joint_stack_name(stack, stack->waiter_depth - 1)];
        double waiting = waited ? stack->weights.value : 0;
        flame_weights_add(&last->own, (struct flame_weights){stack->weights, waiting});
    }
    while (builder->open.count > 0)
        close_node(builder, narrowest);
    return tree->nodes.count <= node_limit;
}

void flame_tree_init(struct flame_tree *tree, const struct selection *selection, bool reverse,
                     size_t node_limit) {
    *tree = (struct flame_tree){0};
    joint_stacks_init(&tree->joint, selection);
    CLEANUP(freep) struct ordered_stack *order = order_stacks(&tree->joint, reverse);
    CLEANUP(freep) bool *ends_a_wait = xcalloc(tree->joint.names.count, sizeof(bool));
    bool all_waiting = selection_is_of_waits(selection);
    for (size_t i = 0; i < tree->joint.names.count; i++)
        ends_a_wait[i] = all_waiting || tree->joint.styles.items[i] == STYLE_STATE;
    struct builder builder = {tree, reverse, order, ends_a_wait};

    /* The last round takes any size, so that this ends even if the weights overflow. */
    double whole = tree->joint.total.value + tree->joint.total.base;
    double share = 0;
    while (!build(&builder, share > 0 ? whole * share : 0, share > 1 ? SIZE_MAX : node_limit))
        share = share > 0 ? share * 2 : 1.0 / (double)node_limit;
    VECTOR_CLEAR(&builder.open);
}

void flame_tree_clear(struct flame_tree *tree) {
    joint_stacks_clear(&tree->joint);
    VECTOR_CLEAR(&tree->nodes);
}
