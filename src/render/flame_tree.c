#include "render/flame_tree.h"

#include "render/palette.h"
#include "util/text.h"

/* A node whose descendants are still being added. */
struct open_node {
    size_t index;
    struct flame_weights small; /* of the children that were dropped */
};

/* What each pass over the sorted stacks needs to know of one. */
struct stack_facts {
    uint32_t shared; /* leading frames in common with the stack before */
    bool waiting;
};

struct builder {
    struct flame_tree *tree;
    bool reverse;
    struct stack_facts *facts;
    VECTOR(struct open_node) open;
};

static uint32_t name_at(const struct joint_stack *stack, size_t level, bool reverse) {
    return joint_stack_name(stack, reverse ? stack->depth - 1 - level : level);
}

static size_t shared_depth(const struct joint_stack *a, const struct joint_stack *b, bool reverse) {
    size_t level = 0;
    while (level < a->depth && level < b->depth &&
           name_at(a, level, reverse) == name_at(b, level, reverse))
        level++;
    return level;
}

static int compare_stacks(const void *first, const void *second, void *data) {
    const struct joint_stack *a = first;
    const struct joint_stack *b = second;
    bool reverse = *(const bool *)data;
    size_t level = shared_depth(a, b, reverse);
    if (level == a->depth || level == b->depth)
        return (a->depth > b->depth) - (a->depth < b->depth);
    return name_at(a, level, reverse) < name_at(b, level, reverse) ? -1 : 1;
}

static void sort_stacks(struct builder *builder, bool all_waiting) {
    struct joint_stacks *joint = &builder->tree->joint;
    struct joint_stack *stacks = joint->stacks.items;
    qsort_r(stacks, joint->stacks.count, sizeof(*stacks), compare_stacks, &builder->reverse);

    for (size_t i = 0; i < joint->stacks.count; i++) {
        const char *last = joint->names.items[joint_stack_name(&stacks[i], stacks[i].depth - 1)];
        builder->facts[i].waiting = all_waiting || frame_style(last) == STYLE_STATE;
        if (i > 0)
            builder->facts[i].shared = shared_depth(&stacks[i - 1], &stacks[i], builder->reverse);
    }
}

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

/* Gives up, and returns false, once the tree is sure to have too many nodes. */
static bool build(struct builder *builder, double narrowest, size_t node_limit) {
    struct flame_tree *tree = builder->tree;
    tree->nodes.count = builder->open.count = 0;
    open_node(builder, FLAME_ROOT);

    for (size_t i = 0; i < tree->joint.stacks.count; i++) {
        const struct joint_stack *stack = &tree->joint.stacks.items[i];
        while (builder->open.count > builder->facts[i].shared + 1)
            close_node(builder, narrowest);
        if (tree->nodes.count - builder->open.count > node_limit)
            return false;
        for (size_t level = builder->facts[i].shared; level < stack->depth; level++)
            open_node(builder, name_at(stack, level, builder->reverse));

        struct flame_node *last = &tree->nodes.items[builder->open.items[stack->depth].index];
        double waiting = builder->facts[i].waiting ? stack->weights.value : 0;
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
    CLEANUP(freep)
    struct stack_facts *facts = xcalloc(tree->joint.stacks.count, sizeof(struct stack_facts));
    struct builder builder = {.tree = tree, .reverse = reverse, .facts = facts};
    sort_stacks(&builder, selection->type && text_equal(selection->type, "offcpu"));

    /* The count of rounds is bounded by itself, since a sum of weights may be infinite. */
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
