#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "bpf/sums/meter.h"
#include "util/base.h"

#define MS UINT64_C(1000000)

__u64 random_below(__u64 limit) {
    static unsigned short seed[3] = {1, 2, 3};
    return ((__u64)nrand48(seed) << 31 | (__u64)nrand48(seed)) % limit;
}

/* As the scheduler's hook does it. */
static __u64 charge(struct meter *meter, __u64 length, __u64 quantum) {
    if (!meter_has_room(meter, length, quantum))
        return meter_advance(meter, length, quantum);
    meter->to_point -= length;
    return 0;
}

static void test_the_total_is_never_more_than_a_quantum_or_two_off(void **state UNUSED) {
    struct meter meter = {0};
    __u64 waited = 0;
    __u64 charged = 0;
    for (int i = 0; i < 1000000; i++) {
        __u64 length = random_below(i % 3 ? MS : 30 * MS);
        waited += length;
        charged += charge(&meter, length, 10 * MS);
        assert_in_range(charged + 20 * MS - waited, 0, 40 * MS);
    }
}

static void test_a_long_wait_is_charged_as_it_is(void **state UNUSED) {
    struct meter meter = {0};
    for (int i = 0; i < 1000; i++) {
        charge(&meter, random_below(10 * MS), 10 * MS);
        assert_int_equal(charge(&meter, 10 * MS + (__u64)i, 10 * MS), 10 * MS + (__u64)i);
    }
    assert_int_equal(charge(&meter, 1, 0), 1);
}

static void test_a_rhythm_that_fits_the_quantum_keeps_its_shares(void **state UNUSED) {
    struct meter meter = {0};
    __u64 shorter = 0;
    for (int i = 0; i < 100000; i++) {
        shorter += charge(&meter, 2 * MS, 10 * MS);
        charge(&meter, 8 * MS, 10 * MS);
    }
    assert_in_range(shorter, 196000 * MS, 204000 * MS);
}

static void test_changes_of_the_quantum_add_no_bias(void **state UNUSED) {
    struct meter meter = {0};
    __u64 charged = 0;
    for (int i = 0; i < 1000000; i++)
        charged += charge(&meter, MS, i / 10 % 2 ? 10 * MS : 20 * MS);
    assert_in_range(charged, 980000 * MS, 1020000 * MS);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_total_is_never_more_than_a_quantum_or_two_off),
        cmocka_unit_test(test_a_long_wait_is_charged_as_it_is),
        cmocka_unit_test(test_a_rhythm_that_fits_the_quantum_keeps_its_shares),
        cmocka_unit_test(test_changes_of_the_quantum_add_no_bias),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
