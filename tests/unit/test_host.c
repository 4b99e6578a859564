#include "kernel/host.h"
#include "kernel/ram.h"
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

/* The kernel gives no start for a zone that has no pages of its own. */
#define DEVICE_ZONE(pages)                                                                         \
    "Node 0, zone   Device\n        spanned  " #pages "\n        present  0\n"

static bool find_ram(const char *zones, const char *resources, struct ram_range ram[RAM_RANGES]) {
    CLEANUP(fclosep) FILE *zoneinfo = fmemopen((void *)zones, strlen(zones), "r");
    CLEANUP(fclosep) FILE *iomem = fmemopen((void *)resources, strlen(resources), "r");
    return ram_find(zoneinfo, iomem, ram);
}

static void assert_range(struct ram_range range, uint64_t start, uint64_t end) {
    assert_int_equal(range.start, start);
    assert_int_equal(range.size, end - start);
}

static void test_ram_is_the_zones_above_the_first_megabyte(void **state UNUSED) {
    struct ram_range ram[RAM_RANGES];
    assert_false(
        find_ram(ZONE("DMA", 1, 4095) ZONE("Normal", 4096, 1000) DEVICE_ZONE(0), "\n", ram));
    assert_range(ram[0], 1 << 20, 5096 * (uint64_t)getpagesize());
    assert_range(ram[1], 0, 0);
}

static void test_device_memory_is_cut_out_of_ram(void **state UNUSED) {
    static const char zones[] = ZONE("Normal", 1, 4194303) DEVICE_ZONE(262144);
    struct ram_range ram[RAM_RANGES];
    assert_true(find_ram(zones,
                         "00001000-0009fbff : System RAM\n"
                         "00100000-3fffefff : System RAM\n"
                         "  01000000-01e01fff : Kernel code\n"
                         "40000000-7fffffff : System RAM\n"
                         "100000000-13fffffff : Persistent Memory\n"
                         "140000000-3ffffffff : virtio0\n"
                         "  140000000-3ffffffff : System RAM (virtio_mem)\n",
                         ram));
    assert_range(ram[0], 0x140000000, 0x400000000);
    assert_range(ram[1], 0x100000, 0x80000000);
    assert_range(ram[2], 0, 0);

    assert_true(find_ram(zones, "00000000-00000000 : System RAM\n", ram));
    assert_range(ram[0], 0, 0);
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
