#include "process/matcher.h"
#include "scratch.h"
#include "util/clock.h"

static bool matches(const char *selectors, struct process_facts facts) {
    CLEANUP(freep) char *text = xasprintf("[target t]\n%s\n", selectors);
    CLEANUP(config_freep) struct config *config = NULL;
    struct error error;
    scratch_write("stackd.conf", text);
    if (config_load("stackd.conf", &config, &error) < 0)
        fail_msg("%s", error.text);

    struct matcher *matcher = matcher_new(&config->targets.items[0].selectors);
    bool result = matcher_matches(matcher, &facts);
    if (result)
        assert_true(matcher_may_match(matcher, facts.pid, facts.comm));
    matcher_free(matcher);
    return result;
}

#define FACTS(...) ((struct process_facts){__VA_ARGS__})

static void test_every_key_and_any_value(void **state UNUSED) {
    const char *selectors = "comm = a, b*\nuser = 7";
    assert_true(matches(selectors, FACTS(.comm = "bee", .user = 7)));
    assert_false(matches(selectors, FACTS(.comm = "bee", .user = 8)));
    assert_false(matches(selectors, FACTS(.comm = "ant", .user = 7)));
}

static void test_names_longer_than_the_kernel_keeps(void **state UNUSED) {
    struct process_facts server = FACTS(.comm = "clickhouse-serv", .exe = "/bin/clickhouse-server");
    assert_true(matches("comm = clickhouse-server", server));
    assert_true(matches("comm = *-server", server));
    assert_false(matches("comm = clickhouse-service", server));

    struct process_facts script = FACTS(.comm = "nightly-backup-", .exe = "/bin/sh");
    assert_true(matches("comm = nightly-backup-job", script));
    assert_false(matches("comm = *-server", script));
}

static void test_a_cmdline_pattern_is_searched_for(void **state UNUSED) {
    struct process_facts java = FACTS(.cmdline = "java -cp aa.jar kafka.Kafka");
    assert_true(matches("cmdline = kafka|flink", java));
    assert_true(matches("cmdline = ^java .*Kafka$", java));
    assert_false(matches("cmdline = ^kafka|flink", java));
}

static void test_a_unit_is_not_one_inside_a_container(void **state UNUSED) {
    const char *unit = "unit = db";
    assert_true(matches(unit, FACTS(.cgroup = "/system.slice/db.service")));
    assert_true(matches(unit, FACTS(.cgroup = "/system.slice/db.service/payload")));
    assert_true(matches(unit, FACTS(.cgroup = "/user.slice/user@5.service/app.slice/db.service")));
    assert_false(matches(unit, FACTS(.cgroup = "/machine.slice/c.scope/system.slice/db.service")));
    assert_false(matches(unit, FACTS(.cgroup = NULL)));
    assert_true(matches("unit = db@*", FACTS(.cgroup = "/system.slice/db.slice/db@2.service")));
}

static void test_a_cgroup_and_all_below_it(void **state UNUSED) {
    assert_true(matches("cgroup = /pods/*", FACTS(.cgroup = "/pods/a/b")));
    assert_true(matches("cgroup = /", FACTS(.cgroup = "/pods")));
    assert_false(matches("cgroup = /pods", FACTS(.cgroup = "/pods2")));
}

static void test_a_pid_is_not_a_later_process(void **state UNUSED) {
    uint64_t now = clock_now(CLOCK_BOOTTIME);
    assert_true(matches("pid = 42", FACTS(.pid = 42, .started = now)));
    assert_false(matches("pid = 42", FACTS(.pid = 42, .started = now + 3600 * USEC_PER_SEC)));
}

static void test_facts_of_a_process_with_a_hostile_name(void **state UNUSED) {
    scratch_write("stat", "9 (a) R 1\n(b) S 8 0 0 0 0 4194304 0 0 0 0 0 0 0 0 0 0 3 0 500 0\n");
    scratch_write("status", "Tgid:\t9\nUid:\t1\t2\t3\t4\nNStgid:\t9\t5\t1\nThreads:\t3\n");
    scratch_write_bytes("cmdline", "java\0-jar\0x.jar\0\0", 17);
    scratch_write("cgroup", "2:cpu:/no\n1:name=systemd:/v1.service\n0::/v2.service\n");
    assert_int_equal(symlink("/opt/java (deleted)", "exe"), 0);

    CLEANUP(process_facts_clear) struct process_facts facts = {0};
    assert_int_equal(process_facts_read_at(AT_FDCWD, AT_FDCWD, FACT_CMDLINE | FACT_CGROUP, &facts),
                     0);
    assert_string_equal(facts.comm, "a) R 1\n(b");
    assert_int_equal(facts.parent, 8);
    assert_int_equal(facts.started, 5 * USEC_PER_SEC);
    assert_int_equal(facts.user, 2);
    assert_int_equal(facts.inner_pid, 1);
    assert_string_equal(facts.exe, "/opt/java");
    assert_string_equal(facts.cmdline, "java -jar x.jar");
    assert_string_equal(facts.cgroup, "/v2.service");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(test_every_key_and_any_value),
        scratch_test(test_names_longer_than_the_kernel_keeps),
        scratch_test(test_a_cmdline_pattern_is_searched_for),
        scratch_test(test_a_unit_is_not_one_inside_a_container),
        scratch_test(test_a_cgroup_and_all_below_it),
        scratch_test(test_a_pid_is_not_a_later_process),
        scratch_test(test_facts_of_a_process_with_a_hostile_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
