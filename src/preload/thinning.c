#include "preload/thinning.h"

#include <stdbool.h>
#include <time.h>

#include "preload/sampled.h"

enum {
    HABIT_BITS = 10,
    MAX_ODDS = 16,
    /* The odds double when a round of samples takes under QUICK_ROUND, and go after SLOW_ROUND. */
    ROUND_SAMPLES = 32,
    QUICK_ROUND_MS = 2000,
    SLOW_ROUND_MS = 8000,
    /* A block that outlives this many later samples shows that the place holds on to memory. */
    BRIEF_LIFE = 8,
};

struct habit {
    uint64_t place;
    void *witness; /* a sampled block; a round advances only when that has been freed */
    uint32_t round_began;
    uint8_t samples;
    uint8_t outlived;
    uint8_t odds;
    bool busy;
};

static struct habit habits[1 << HABIT_BITS];

/* The coarse clock makes no system call, which a seccomp filter might forbid. */
static uint32_t milliseconds(void) {
    struct timespec now = {0};
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return (uint32_t)(now.tv_sec * 1000 + now.tv_nsec / 1000000);
}

static void begin_round(struct habit *habit, unsigned odds, uint32_t now) {
    habit->odds = odds < MAX_ODDS ? odds : MAX_ODDS;
    habit->samples = 0;
    habit->round_began = now;
}

static void note_sample(struct habit *habit, void *block, uint32_t now) {
    if (sampled_contains(habit->witness)) {
        habit->outlived += habit->outlived < BRIEF_LIFE;
        if (habit->outlived == BRIEF_LIFE)
            begin_round(habit, 1, now);
        return;
    }
    habit->witness = block;
    habit->outlived = 0;
    if (++habit->samples == ROUND_SAMPLES)
        begin_round(habit, habit->odds << (now - habit->round_began < QUICK_ROUND_MS), now);
}

unsigned thinning_weigh(uint64_t place, void *block, uint64_t random) {
    struct habit *habit = &habits[place * UINT64_C(0x9e3779b97f4a7c15) >> (64 - HABIT_BITS)];
    if (__atomic_test_and_set(&habit->busy, __ATOMIC_ACQUIRE))
        return 1;

    uint32_t now = milliseconds();
    if (habit->place != place)
        habit->witness = NULL;
    if (habit->place != place || habit->odds == 0 || now - habit->round_began > SLOW_ROUND_MS)
        begin_round(habit, 1, now);
    habit->place = place;

    unsigned picks = random % habit->odds == 0 ? habit->odds : 0;
    if (picks > 0)
        note_sample(habit, block, now);
    __atomic_clear(&habit->busy, __ATOMIC_RELEASE);
    return picks;
}
