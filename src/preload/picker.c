#include "preload/picker.h"

#include <math.h>
#include <pthread.h>
#include <stdbool.h>
#define _SDT_HAS_SEMAPHORES 1 /* NOLINT(bugprone-reserved-identifier,cert-*) */
#include <sys/sdt.h>

#include "preload/contract.h"

/* The daemon's programs expect the arguments where a function would get them. */
/* clang-format off */
#define PROBE(name, first, second) \
    __asm__ volatile(STAP_PROBE_ASM(stackd, name, 8@%%rdi 8@%%rsi) : : "D"(first), "S"(second))
/* clang-format on */
#define SEMAPHORE(name)                                                                            \
    __attribute__((section(".probes"), used)) static volatile uint16_t stackd_##name##_semaphore

#define SAMPLE_SEMAPHORE(rate) SEMAPHORE(sample_##rate);
HEAP_EACH_RATE(SAMPLE_SEMAPHORE)
SEMAPHORE(free);

enum {
    /* With no daemon, a thread looks for one again after this many bytes. */
    IDLE_COUNTDOWN = 32 << 10,
    /* A block of this many intervals is as good as certain to be sampled. */
    CERTAIN_INTERVALS = 40,
    CELLS_PER_BUCKET = 16,
    BUCKETS = (1 << PICKER_CELL_BITS) / CELLS_PER_BUCKET,
    WAYS = 64,
};

THREAD_LOCAL size_t picker_countdown;
static THREAD_LOCAL size_t interval; /* the mean that the countdown was drawn from; 0 if idle */
static THREAD_LOCAL uint64_t random_state;
static uint64_t seeds_taken;

/* The sampled blocks. A bucket's slots lie far apart, so that only as many ways as are needed ever
 * become resident. */
uint8_t picker_cells[1 << PICKER_CELL_BITS];
static void *slots[WAYS][BUCKETS];
static uint64_t ways_taken[BUCKETS];

static bool remember(void *block) {
    size_t cell = picker_cell_of(block);
    size_t bucket = cell / CELLS_PER_BUCKET;
    for (uint64_t taken = 0; taken != UINT64_MAX;) {
        int way = __builtin_ctzll(~taken);
        taken = __atomic_fetch_or(&ways_taken[bucket], UINT64_C(1) << way, __ATOMIC_ACQUIRE);
        if (taken >> way & 1)
            continue;
        __atomic_store_n(&slots[way][bucket], block, __ATOMIC_RELAXED);
        __atomic_fetch_add(&picker_cells[cell], 1, __ATOMIC_RELAXED);
        return true;
    }
    return false;
}

void picker_forget_if_sampled(void *block) {
    size_t cell = picker_cell_of(block);
    size_t bucket = cell / CELLS_PER_BUCKET;
    uint64_t taken = block ? __atomic_load_n(&ways_taken[bucket], __ATOMIC_RELAXED) : 0;
    for (; taken != 0; taken &= taken - 1) {
        int way = __builtin_ctzll(taken);
        if (__atomic_load_n(&slots[way][bucket], __ATOMIC_RELAXED) != block)
            continue;
        __atomic_store_n(&slots[way][bucket], NULL, __ATOMIC_RELAXED);
        __atomic_fetch_sub(&picker_cells[cell], 1, __ATOMIC_RELAXED);
        __atomic_fetch_and(&ways_taken[bucket], ~(UINT64_C(1) << way), __ATOMIC_RELEASE);
        PROBE(free, block, UINT64_C(0));
        return;
    }
}

/* The finest that anyone has attached to, or 0. */
static size_t wanted_interval(void) {
#define RETURN_IF_WANTED(rate)                                                                     \
    if (stackd_sample_##rate##_semaphore)                                                          \
        return (size_t)1 << (rate);
    HEAP_EACH_RATE(RETURN_IF_WANTED)
    return 0;
}

static uint64_t take_seed(void) {
    return __atomic_add_fetch(&seeds_taken, 1, __ATOMIC_RELAXED);
}

/* Above 0 and at most 1. Seeded without a system call, which a seccomp filter might forbid. */
static double random_fraction(void) {
    if (random_state == 0)
        random_state = (uintptr_t)&random_state ^ take_seed() * UINT64_C(0xd6e8feb86659fd93);
    random_state += UINT64_C(0xa0761d6478bd642f);
    __uint128_t product = (__uint128_t)random_state * (random_state ^ UINT64_C(0xe7037ed1a0b428db));
    uint64_t bits = (uint64_t)(product >> 64) ^ (uint64_t)product;
    return (double)((bits >> 11) + 1) * 0x1p-53;
}

static void draw_countdown(void) {
    interval = wanted_interval();
    picker_countdown =
        interval ? 1 + (size_t)(-log(random_fraction()) * (double)interval) : IDLE_COUNTDOWN;
}

/* Its size, over its chance of being sampled. */
static uint64_t weight_of(size_t size) {
    if (size / interval >= CERTAIN_INTERVALS)
        return size;
    return (uint64_t)((double)size / -expm1(-(double)size / (double)interval));
}

static void announce(void *block, uint64_t weight) {
    /* A block whose free would go unnoticed has no address, so it is never counted as held. */
    void *address = remember(block) ? block : NULL;
#define SAMPLE_PROBE(rate) PROBE(sample_##rate, address, weight);
    HEAP_EACH_RATE(SAMPLE_PROBE)
}

void picker_countdown_expired(void *block, size_t size) {
    size_t before = picker_countdown;
    /* An idle countdown is no sample, but this block must have its fair chance. */
    if (interval == 0)
        draw_countdown();
    if (interval != 0 && size < picker_countdown) {
        picker_countdown -= size;
    } else if (interval != 0) {
        announce(block, weight_of(size));
        draw_countdown();
    }
    picker_countdown += picker_countdown == before;
}

static void before_fork(void) {
    take_seed();
}

/* Or all children would pick the same allocations. */
static void in_child(void) {
    random_state = 0;
    interval = 0;
    picker_countdown = 0;
}

__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(before_fork, NULL, in_child);
}
