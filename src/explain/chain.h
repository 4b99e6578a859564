/* From blocked threads to the one that woke them, what that did meanwhile, who woke it, and so on.
 *
 * Stacks name threads, but do not tell those of one name apart. Of these, the waker is taken to be
 * the one whose stack, all through the episode, was most like the one from which it woke them. */
#pragma once

#include "explain/cpu_rise.h"
#include "explain/scene.h"

enum {
    CHAIN_MOST_LINKS = 5
};

/* What it points to belongs to the scene. */
struct link {
    const struct contrast *contrast; /* NULL for a thread outside every target */
    const struct activity *waking;   /* how it woke the link before; NULL if it was not seen to */
    const struct activity *doing;    /* NULL if that is not known */
    struct levels threads;           /* that did so */
    bool spans_pools;                /* those are not all named as `doing` is */
    struct cpu_rise rise;            /* if it ran */
    enum waker_kind ended_by;        /* if it was blocked */
};

struct chain {
    struct link links[CHAIN_MOST_LINKS];
    size_t count;
};

/* Adds to a chain that has the victims as its one link. */
void chain_follow(struct chain *chain, struct scene *scene, bool is_ongoing);
