/* The stacks of a selection and of its baseline, seen through one numbering of their frames. */
#pragma once

#include "profile/selection.h"
#include "render/palette.h"
#include "util/vector.h"

/* Stands for the stacks that a flame graph has no room for. */
#define FRAME_SMALL "[small frames]"

/* One figure for each side of a comparison. */
struct weights {
    double value;
    double base;
};

struct joint_stack {
    const uint32_t *frames;  /* as its own profile numbers them */
    const uint32_t *name_of; /* for each of those numbers, a place in `names` */
    uint32_t depth;
    uint32_t owner_depth;   /* frames that name the process and the thread */
    uint32_t waiter_depth;  /* the frames before a waker; all, if there is none */
    struct weights weights; /* one is 0: a stack that both sides have is listed twice */
};

/* Points into the selection, which must outlive it. */
struct joint_stacks {
    /* Sorted, each once, and again if a waker has it; FRAME_SMALL is one. */
    VECTOR(const char *) names;
    VECTOR(enum frame_style) styles; /* by name */
    VECTOR(struct joint_stack) stacks;
    uint32_t small_name;
    struct weights total;
    uint32_t *name_of[2];
    uint32_t *own_frames[2]; /* the stacks of a side with wakers, whose frames get other numbers */
};

void joint_stacks_init(struct joint_stacks *joint, const struct selection *selection);
void joint_stacks_clear(struct joint_stacks *joint);

static inline uint32_t joint_stack_name(const struct joint_stack *stack, size_t level) {
    return stack->name_of[stack->frames[level]];
}

static inline void weights_add(struct weights *sum, struct weights more) {
    sum->value += more.value;
    sum->base += more.base;
}

/* From -1 for what is gone, through 0 for unchanged, to 1 for what is new. */
double weights_change(struct weights weights);
