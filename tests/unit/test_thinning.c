#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <time.h>

#include <cmocka.h>

#include "preload/sampled.h"
#include "preload/thinning.h"
#include "util/base.h"
#include "util/clock.h"

static uint64_t microseconds;

/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-*) */
int __wrap_clock_gettime(clockid_t clock, struct timespec *now);
/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-*) */
int __wrap_clock_gettime(clockid_t clock UNUSED, struct timespec *now) {
    *now = timespec_of(microseconds);
    return 0;
}

struct outcome {
    unsigned samples;
    unsigned weight;
    unsigned held; /* the weight of those that were not freed */
};

/* Picks `count` blocks, `gap` microseconds apart. Of each `leak_every`, one is never freed. */
static struct outcome run(uint64_t place, unsigned count, uint64_t gap, unsigned leak_every) {
    static char memory[1 << 20];
    static size_t leaked;
    static unsigned short seed[3] = {1, 2, 3};
    struct outcome outcome = {0};
    for (unsigned i = 0; i < count; i++, microseconds += gap) {
        bool leaks = leak_every && i % leak_every == 0;
        void *block = leaks ? &memory[++leaked] : memory;
        unsigned weight = thinning_weigh(place, block, (uint64_t)nrand48(seed) >> 8);
        outcome.samples += weight > 0;
        outcome.weight += weight;
        outcome.held += leaks ? weight : 0;
        if (leaks && weight > 0)
            assert_true(sampled_add(block));
    }
    return outcome;
}

static void test_fast_churn_is_thinned_and_keeps_its_total(void **state UNUSED) {
    struct outcome outcome = run(1, 400000, 1000, 0);
    assert_in_range(outcome.samples, 400000 / 17, 400000 / 15);
    assert_in_range(outcome.weight, 392000, 408000);
}

static void test_moderate_churn_keeps_a_few_samples_a_second(void **state UNUSED) {
    assert_in_range(run(2, 10000, 20000, 0).samples, 200 * 4, 200 * 17);
}

static void test_slow_churn_is_not_thinned(void **state UNUSED) {
    assert_int_equal(run(3, 1000, 100000, 0).samples, 1000);
}

static void test_thinning_ends_with_the_burst(void **state UNUSED) {
    run(4, 10000, 100, 0);
    microseconds += 9000000;
    assert_int_equal(run(4, 100, 1000000, 0).samples, 100);
}

static void test_a_place_that_holds_its_blocks_is_not_thinned(void **state UNUSED) {
    assert_int_equal(run(5, 10000, 100, 1).samples, 10000);
}

static void test_a_leak_ends_the_thinning_of_its_place(void **state UNUSED) {
    run(6, 10000, 100, 0);
    assert_in_range(run(6, 100000, 100, 100).held, 900, 1100);
    assert_int_equal(run(6, 1000, 100, 0).samples, 1000);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_fast_churn_is_thinned_and_keeps_its_total),
        cmocka_unit_test(test_moderate_churn_keeps_a_few_samples_a_second),
        cmocka_unit_test(test_slow_churn_is_not_thinned),
        cmocka_unit_test(test_thinning_ends_with_the_burst),
        cmocka_unit_test(test_a_place_that_holds_its_blocks_is_not_thinned),
        cmocka_unit_test(test_a_leak_ends_the_thinning_of_its_place),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
