#include "render/stacks.h"

#include <math.h>

#include "util/text.h"

struct named_frame {
    const char *name;
    uint32_t *place; /* gets the name's number */
};

static int compare_names(const void *a, const void *b) {
    return strcmp(((const struct named_frame *)a)->name, ((const struct named_frame *)b)->name);
}

static void number_names(struct joint_stacks *joint, const struct profile *const *sides) {
    VECTOR(struct named_frame) all = {0};
    VECTOR_PUSH(&all, (struct named_frame){FRAME_SMALL, &joint->small_name});
    for (size_t side = 0; side < COUNT_OF(joint->name_of) && sides[side]; side++) {
        size_t count = profile_frame_count(sides[side]);
        uint32_t *places = joint->name_of[side] = xcalloc(count, sizeof(uint32_t));
        for (uint32_t i = 0; i < count; i++)
            VECTOR_PUSH(&all, (struct named_frame){profile_frame_name(sides[side], i), &places[i]});
    }

    qsort(all.items, all.count, sizeof(*all.items), compare_names);
    VECTOR_FOREACH (frame, &all) {
        if (frame == all.items || !text_equal(frame->name, frame[-1].name))
            VECTOR_PUSH(&joint->names, frame->name);
        *frame->place = (uint32_t)joint->names.count - 1;
    }
    VECTOR_CLEAR(&all);
}

void joint_stacks_init(struct joint_stacks *joint, const struct selection *selection) {
    const struct profile *sides[] = {selection->profile, selection->base};
    *joint = (struct joint_stacks){0};
    number_names(joint, sides);

    for (size_t side = 0; side < COUNT_OF(sides) && sides[side]; side++) {
        VECTOR_RESERVE(&joint->stacks, profile_stack_count(sides[side]));
        for (size_t i = 0; i < profile_stack_count(sides[side]); i++) {
            struct profile_stack stack = profile_stack(sides[side], i);
            struct weights weights = {side ? 0 : stack.weight, side ? stack.weight : 0};
            size_t owners = selection_owner_depth(selection, sides[side], stack);
            VECTOR_PUSH(&joint->stacks, (struct joint_stack){stack.frames, joint->name_of[side],
                                                             stack.depth, owners, weights});
            weights_add(&joint->total, weights);
        }
    }
}

void joint_stacks_clear(struct joint_stacks *joint) {
    VECTOR_CLEAR(&joint->names);
    VECTOR_CLEAR(&joint->stacks);
    for (size_t side = 0; side < COUNT_OF(joint->name_of); side++)
        free(TAKE(joint->name_of[side]));
}

double weights_change(struct weights weights) {
    double larger = fmax(weights.value, weights.base);
    return larger > 0 ? (weights.value - weights.base) / larger : 0;
}
