#include "kernel/host.h"
#include "scratch.h"

static struct kernel_version version_of(const char *release, const char *version,
                                        const char *signature) {
    struct utsname names = {0};
    snprintf(names.release, sizeof(names.release), "%s", release);
    snprintf(names.version, sizeof(names.version), "%s", version);
    return kernel_version_of(&names, signature);
}

static void test_the_upstream_version_is_found_where_distributions_put_it(void **state UNUSED) {
    assert_int_equal(version_of("6.1.0-9-amd64", "#1 SMP Debian 6.1.27-1 (2023)", NULL).patch, 27);
    assert_int_equal(
        version_of("6.8.0-31-generic", "#31-Ubuntu", "Ubuntu 6.8.0-31.31 6.8.1\n").patch, 1);
    assert_int_equal(version_of("6.3.12-200.fc38.x86_64", "#1 SMP", NULL).patch, 12);
    /* A word that only looks like Debian's version. */
    assert_int_equal(version_of("6.1.50", "#1 built on Debian 12.2", NULL).patch, 50);
}

static void test_exactly_the_kernels_that_freeze_are_refused(void **state UNUSED) {
    static const struct kernel_version unsafe[] = {
        {5, 19, 0}, {6, 0, 19}, {6, 1, 35}, {6, 2, 99}, {6, 3, 9}};
    static const struct kernel_version safe[] = {{6, 1, 36}, {6, 3, 10}, {6, 4, 0}, {7, 0, 0}};
    struct error error;
    for (size_t i = 0; i < COUNT_OF(unsafe); i++) {
        assert_true(host_check_kernel(unsafe[i], false, &error) < 0);
        assert_contains(error.text, "allow_unsafe_kernel");
    }
    for (size_t i = 0; i < COUNT_OF(safe); i++)
        assert_int_equal(host_check_kernel(safe[i], false, &error), 0);

    assert_int_equal(host_check_kernel((struct kernel_version){6, 1, 35}, true, &error), 0);
    assert_true(host_check_kernel((struct kernel_version){5, 15, 0}, true, &error) < 0);
    assert_contains(error.text, "too old");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_upstream_version_is_found_where_distributions_put_it),
        cmocka_unit_test(test_exactly_the_kernels_that_freeze_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
