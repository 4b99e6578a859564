#include "kernel/host.h"
#include "kernel/page_tables.h"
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
}

static void test_an_old_version_is_left_to_the_probes(void **state UNUSED) {
    struct kernel_version rhel = version_of("5.14.0-503.11.1.el9_5.x86_64", "#1 SMP", NULL);
    assert_int_equal(host_check_kernel(rhel, false, NULL), 0);
}

static void test_the_advice_names_only_newer_releases_that_exist(void **state UNUSED) {
    struct error error;
    host_check_kernel((struct kernel_version){5, 19, 17}, false, &error);
    assert_contains(error.text, "Upgrade to 6.1.36 or a later 6.1, or to 6.3.10 or later");
    host_check_kernel((struct kernel_version){6, 2, 16}, false, &error);
    assert_contains(error.text, "Upgrade to 6.3.10 or later");
}

#define ZONE(name, start, pages)                                                                   \
    "Node 0, zone " name "\n  pages free 1\n        spanned  " #pages "\n  start_pfn: " #start "\n"

static bool read_ram(const char *text, struct ram_range ram[RAM_RANGES]) {
    CLEANUP(fclosep) FILE *zoneinfo = fmemopen((void *)text, strlen(text), "r");
    return ram_ranges_read(zoneinfo, 4096, ram);
}

static void assert_pages(struct ram_range range, uint64_t start, uint64_t end) {
    assert_int_equal(range.start, start * 4096);
    assert_int_equal(range.size, (end - start) * 4096);
}

static void test_ram_is_the_zones_above_the_first_megabyte(void **state UNUSED) {
    struct ram_range ram[RAM_RANGES];
    assert_false(read_ram(ZONE("DMA", 1, 4095) ZONE("Normal", 4096, 1000)
                              ZONE("Device", 9000, 50) "Node 0, zone Movable\n        spanned  0\n",
                          ram));
    assert_pages(ram[0], 256, 5096);
    assert_pages(ram[1], 0, 0);
}

static void test_device_memory_is_cut_out_of_ram(void **state UNUSED) {
    struct ram_range ram[RAM_RANGES];
    assert_true(read_ram(ZONE("Normal", 1000, 4000) ZONE("Normal", 7000, 1000)
                             ZONE("Device", 2000, 500) ZONE("Device", 5000, 2500),
                         ram));
    assert_pages(ram[0], 1000, 2000);
    assert_pages(ram[1], 2500, 5000);
    assert_pages(ram[2], 7500, 8000);
    assert_pages(ram[3], 0, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_upstream_version_is_found_where_distributions_put_it),
        cmocka_unit_test(test_exactly_the_kernels_that_freeze_are_refused),
        cmocka_unit_test(test_an_old_version_is_left_to_the_probes),
        cmocka_unit_test(test_the_advice_names_only_newer_releases_that_exist),
        cmocka_unit_test(test_ram_is_the_zones_above_the_first_megabyte),
        cmocka_unit_test(test_device_memory_is_cut_out_of_ram),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
