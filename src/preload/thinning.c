#include "preload/thinning.h"

#include <stdbool.h>
#include <time.h>

#include "preload/sampled.h"

enum {
    SITE_BITS = 10,
    MAX_ODDS = 16,
    /* The odds double when a batch of samples takes under QUICK_BATCH, and go after SLOW_BATCH. */
    BATCH_SAMPLES = 32,
    QUICK_BATCH_MS = 2000,
    SLOW_BATCH_MS = 8000,
    /* A block that outlives this many later samples shows that the place holds on to memory. */
    BRIEF_LIFE = 8,
};

struct call_site {
    uint64_t place;
    void *witness; /* a sampled block; a batch advances only when that has been freed */
    uint32_t batch_began;
    uint8_t samples;
    uint8_t outlived;
    uint8_t odds;
    bool busy;
};

static struct call_site sites[1 << SITE_BITS];

/* The coarse clock makes no system call, which a seccomp filter might forbid. */
static uint32_t milliseconds(void) {
    struct timespec now = {0};
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return (uint32_t)(now.tv_sec * 1000 + now.tv_nsec / 1000000);
}

static void begin_batch(struct call_site *site, unsigned odds, uint32_t now) {
    site->odds = odds < MAX_ODDS ? odds : MAX_ODDS;
    site->samples = 0;
    site->batch_began = now;
}

static void note_sample(struct call_site *site, void *block, uint32_t now) {
    if (sampled_contains(site->witness)) {
        site->outlived += site->outlived < BRIEF_LIFE;
        if (site->outlived == BRIEF_LIFE)
            begin_batch(site, 1, now);
        return;
    }
    site->witness = block;
    site->outlived = 0;
    if (++site->samples == BATCH_SAMPLES)
        begin_batch(site, site->odds << (now - site->batch_began < QUICK_BATCH_MS), now);
}

unsigned thinning_weigh(uint64_t place, void *block, uint64_t random) {
    struct call_site *site = &sites[place * UINT64_C(0x9e3779b97f4a7c15) >> (64 - SITE_BITS)];
    if (__atomic_test_and_set(&site->busy, __ATOMIC_ACQUIRE))
        return 1;

    uint32_t now = milliseconds();
    if (site->place != place)
        site->witness = NULL;
    if (site->place != place || site->odds == 0 || now - site->batch_began > SLOW_BATCH_MS)
        begin_batch(site, 1, now);
    site->place = place;

    unsigned picks = random % site->odds == 0 ? site->odds : 0;
    if (picks > 0)
        note_sample(site, block, now);
    __atomic_clear(&site->busy, __ATOMIC_RELEASE);
    return picks;
}
