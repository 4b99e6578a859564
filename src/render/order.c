/* A multikey quicksort. Comparing whole stacks would read their long common prefixes, each a cache
 * miss away, again and again. */
#include "render/order.h"

enum {
    ENDED = 0 /* the key of a stack that has no frame at the level */
};

/* Stacks that agree before `level`. */
struct group {
    uint32_t from;
    uint32_t to;
    uint32_t level;
    bool has_keys;
};

struct sorter {
    const struct joint_stack *stacks;
    bool reverse;
    struct ordered_stack *order;
    uint32_t *shared; /* by place in the order, since entries still move when it becomes known */
    uint64_t random;
    VECTOR(struct group) unsorted;
};

static void push(struct sorter *sorter, struct group group) {
    if (group.to - group.from > 1)
        VECTOR_PUSH(&sorter->unsorted, group);
}

/* Skips the levels at which all of the group agree, and takes keys at the next. */
static void take_keys(struct sorter *sorter, struct group *group) {
    const struct joint_stack *first = &sorter->stacks[sorter->order[group->from].index];
    uint32_t common = first->depth;
    for (uint32_t i = group->from + 1; i < group->to && common > group->level; i++) {
        const struct joint_stack *stack = &sorter->stacks[sorter->order[i].index];
        uint32_t level = group->level;
        while (level < common && level < stack->depth &&
               joint_stack_name_from(stack, level, sorter->reverse) ==
                   joint_stack_name_from(first, level, sorter->reverse))
            level++;
        common = level;
    }

    group->level = common;
    for (uint32_t i = group->from; i < group->to; i++) {
        const struct joint_stack *stack = &sorter->stacks[sorter->order[i].index];
        sorter->order[i].key = common < stack->depth
                                   ? joint_stack_name_from(stack, common, sorter->reverse) + 1
                                   : ENDED;
        if (i > group->from)
            sorter->shared[i] = common;
    }
}

static void swap(struct ordered_stack *a, struct ordered_stack *b) {
    struct ordered_stack kept = *a;
    *a = *b;
    *b = kept;
}

static void partition(struct sorter *sorter, struct group group) {
    struct ordered_stack *order = sorter->order;
    sorter->random = sorter->random * UINT64_C(6364136223846793005) + 1;
    uint32_t pivot = order[group.from + (sorter->random >> 32) % (group.to - group.from)].key;
    uint32_t equal = group.from;
    uint32_t greater = group.to;
    for (uint32_t i = group.from; i < greater;) {
        if (order[i].key < pivot)
            swap(&order[i++], &order[equal++]);
        else if (order[i].key > pivot)
            swap(&order[i], &order[--greater]);
        else
            i++;
    }
    push(sorter, (struct group){group.from, equal, group.level, true});
    push(sorter, (struct group){greater, group.to, group.level, true});
    if (pivot != ENDED)
        push(sorter, (struct group){equal, greater, group.level + 1, false});
}

struct ordered_stack *order_stacks(const struct joint_stacks *joint, bool reverse) {
    uint32_t count = (uint32_t)joint->stacks.count;
    struct ordered_stack *order = xcalloc(count, sizeof(*order));
    CLEANUP(freep) uint32_t *shared = xcalloc(count, sizeof(*shared));
    for (uint32_t i = 0; i < count; i++)
        order[i].index = i;

    struct sorter sorter = {joint->stacks.items, reverse, order, shared};
    push(&sorter, (struct group){0, count});
    while (sorter.unsorted.count > 0) {
        struct group group = sorter.unsorted.items[--sorter.unsorted.count];
        if (!group.has_keys)
            take_keys(&sorter, &group);
        partition(&sorter, group);
    }
    VECTOR_CLEAR(&sorter.unsorted);
    for (uint32_t i = 0; i < count; i++)
        order[i].shared = shared[i];
    return order;
}
