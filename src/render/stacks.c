#include "render/stacks.h"

#include <math.h>
#include <string.h>

#include "profile/wake_up.h"
#include "util/compare.h"

struct named_frame {
    const char *name;
    enum frame_style style;
    uint32_t *place; /* gets the name's number */
};

static int compare_names(const void *left, const void *right) {
    const struct named_frame *a = left;
    const struct named_frame *b = right;
    return strcmp(a->name, b->name) ?: COMPARE(a->style, b->style);
}

static void number_names(struct joint_stacks *joint, const struct profile *const *sides) {
    VECTOR(struct named_frame) all = {0};
    VECTOR_PUSH(&all, (struct named_frame){FRAME_SMALL, STYLE_MARKER, &joint->small_name});
    for (size_t side = 0; side < COUNT_OF(joint->name_of) && sides[side]; side++) {
        size_t count = profile_frame_count(sides[side]);
        bool has_wakers = wake_up_separator(sides[side]) != PROFILE_NO_FRAME;
        uint32_t *places = joint->name_of[side] = xcalloc(count << has_wakers, sizeof(uint32_t));
        for (uint32_t i = 0; i < count; i++) {
            const char *name = profile_frame_name(sides[side], i);
            VECTOR_PUSH(&all, (struct named_frame){name, frame_style(name), &places[i]});
            if (has_wakers)
                VECTOR_PUSH(&all,
                            (struct named_frame){name, waker_style(name), &places[count + i]});
        }
    }

    qsort(all.items, all.count, sizeof(*all.items), compare_names);
    VECTOR_FOREACH (frame, &all) {
        if (frame == all.items || compare_names(frame, frame - 1) != 0) {
            VECTOR_PUSH(&joint->names, frame->name);
            VECTOR_PUSH(&joint->styles, frame->style);
        }
        *frame->place = (uint32_t)joint->names.count - 1;
    }
    VECTOR_CLEAR(&all);
}

/* Gives a waker's frames the numbers that follow the profile's own, so that a function which both
 * waits and wakes has two names, in two styles. Returns the frames, which `stacks` then point to.
 */
static uint32_t *set_wakers_apart(struct joint_stack *stacks, const struct profile *profile) {
    uint32_t separator = wake_up_separator(profile);
    if (separator == PROFILE_NO_FRAME)
        return NULL;
    size_t total = 0;
    for (size_t i = 0; i < profile_stack_count(profile); i++)
        total += stacks[i].depth;
    uint32_t *all = xcalloc(total, sizeof(*all));
    uint32_t *frames = all;
    for (size_t i = 0; i < profile_stack_count(profile); i++) {
        struct profile_stack stack = profile_stack(profile, i);
        size_t waiter_depth = wake_up_find(profile, separator, stack, false).separator;
        for (size_t level = 0; level < stack.depth; level++)
            frames[level] = stack.frames[level] +
                            (level >= waiter_depth ? (uint32_t)profile_frame_count(profile) : 0);
        stacks[i].frames = frames;
        stacks[i].waiter_depth = (uint32_t)waiter_depth;
        frames += stack.depth;
    }
    return all;
}

void joint_stacks_init(struct joint_stacks *joint, const struct selection *selection) {
    const struct profile *sides[] = {selection->profile, selection->base};
    *joint = (struct joint_stacks){0};
    number_names(joint, sides);

    for (size_t side = 0; side < COUNT_OF(sides) && sides[side]; side++) {
        VECTOR_RESERVE(&joint->stacks, profile_stack_count(sides[side]));
        struct joint_stack *first = &joint->stacks.items[joint->stacks.count];
        for (size_t i = 0; i < profile_stack_count(sides[side]); i++) {
            struct profile_stack stack = profile_stack(sides[side], i);
            struct weights weights = {side ? 0 : stack.weight, side ? stack.weight : 0};
            size_t owners = selection_owner_depth(selection, sides[side], stack);
            VECTOR_PUSH(&joint->stacks, (struct joint_stack){.frames = stack.frames,
                                                             .name_of = joint->name_of[side],
                                                             .depth = stack.depth,
                                                             .owner_depth = owners,
                                                             .waiter_depth = stack.depth,
                                                             .weights = weights});
            weights_add(&joint->total, weights);
        }
        joint->own_frames[side] = set_wakers_apart(first, sides[side]);
    }
}

void joint_stacks_clear(struct joint_stacks *joint) {
    VECTOR_CLEAR(&joint->names);
    VECTOR_CLEAR(&joint->stacks);
    VECTOR_CLEAR(&joint->styles);
    for (size_t side = 0; side < COUNT_OF(joint->name_of); side++) {
        free(TAKE(joint->name_of[side]));
        free(TAKE(joint->own_frames[side]));
    }
}

double weights_change(struct weights weights) {
    double larger = fmax(weights.value, weights.base);
    return larger > 0 ? (weights.value - weights.base) / larger : 0;
}
