#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <sys/mman.h>

#include "formats/folded_write.h"
#include "formats/import.h"
#include "formats/symbol_name.h"
#include "util/file.h"
#include "util/text.h"

/* The stacks as folded text, or the error. */
static char *convert(const char *text, struct import *import) {
    int fd = memfd_create("input", 0);
    assert_int_equal(file_write_all(fd, text, strlen(text)), 0);
    lseek(fd, 0, SEEK_SET);
    CLEANUP(profile_freep) struct profile *profile = import->profile = profile_new();
    CLEANUP(input_freep) struct input *input = NULL;
    struct error error;
    if (input_new(fd, &input, &error) < 0 || import_read(input, import, &error) < 0)
        return xstrdup(error.text);

    char *folded;
    size_t size;
    FILE *stream = open_memstream(&folded, &size);
    assert_int_equal(folded_write_stream(profile, stream), 0);
    fclose(stream);
    return folded;
}

static struct import assert_reads(const char *text, const char *expected) {
    struct import import = {0};
    CLEANUP(freep) char *folded = convert(text, &import);
    assert_string_equal(folded, expected);
    return import;
}

static void test_folded(void **state UNUSED) {
    struct import import =
        assert_reads("# rate: 100\n\na;b 1\n  a;b\t2 \nnonsense\na;bc 1e+03\na;b;c -4\n"
                     "a;<[T; 4]>::map;c 5\na;<[T; 4]>::map 6\na;;b 7",
                     "a;<[T: 4]>::map 6\na;<[T: 4]>::map;c 5\na;[unknown];b 7\na;b 3\na;bc 1000\n");
    assert_int_equal(import.skipped.count, 2);
    assert_int_equal(import.skipped.first_number, 5);
    assert_string_equal(import.skipped.first_text, "nonsense");
}

static void test_folded_that_looks_like_something_else(void **state UNUSED) {
    assert_reads("12 monkeys;main 3\n", "12 monkeys;main 3\n");
    assert_reads("\n\n\nmain 3\n", "main 3\n");
    assert_reads("{closure};main 3\n", "{closure};main 3\n");
    struct import import = assert_reads("a 1 2\nb 3 4\n", "a_1 2\nb_3 4\n");
    assert_non_null(strstr(import.remark.text, "two numbers"));
}

static void test_lines_across_reads(void **state UNUSED) {
    enum {
        LINES = 100000
    };
    CLEANUP(freep) char *text = xcalloc(LINES, sizeof("main;leaf 1\r\n"));
    char *end = text;
    for (int i = 0; i < LINES; i++)
        end = stpcpy(end, "main;leaf 1\r\n");
    assert_reads(text, "main;leaf 100000\n");
}

static void test_line_limit(void **state UNUSED) {
    CLEANUP(freep) char *text = xasprintf("a 1\n%0*d 1\n", (int)INPUT_MAX_LINE, 0);
    assert_reads(text, "line 2 is longer than 4 MiB");
}

static void test_perf_script(void **state UNUSED) {
    struct import import =
        assert_reads("# cmdline : perf record\n"
                     "IO Pool 2 41/43 [001] 100.000001:     250000 cpu-clock:ppp: \n"
                     "\tffffffff81000010 vfs_read+0x10 ([kernel.kallsyms])\n"
                     "\t            1a2b ns::Row::get(int) const+0x1b (inlined)\n"
                     "\t            1a2b read@@GLIBC_2.2.5+0x1b (/opt/my app/libc.so (deleted))\n"
                     "\t    7f0000000100 f(x) 12 ok: (/tmp/perf-41.map)\n"
                     "\t            2000 [unknown] (/usr/bin/server)\n"
                     "\n"
                     "IO Pool 2 41/43 [001] 100.000002:          9 page-faults: \n"
                     "\t            2000 main (/usr/bin/server)\n"
                     "\n"
                     "          server    41 100.000003:     750000 cpu-clock:ppp:      2010 "
                     "main+0x10 (/usr/bin/server)\n",
                     "IO Pool_2;[server];f(x) 12 ok:_[j];read;ns::Row::get_[i];vfs_read_[k] "
                     "250000\nserver;main 750000\n");
    assert_int_equal(import.unit.kind, UNIT_NANOSECONDS);
    assert_int_equal(import.skipped.count, 0);
    assert_non_null(strstr(import.remark.text, "only the first event, cpu-clock:ppp,"));

    assert_reads("worker 7 4242 cycles:\n\t10 leaf (/a)\n\t20 root (/a)\n",
                 "worker_7;root;leaf 1\n");
    assert_reads("db 42 [000] 5.5: sched:sched_switch: prev_comm=db prev_pid=42\n\t10 leaf (/a)\n",
                 "db;leaf 1\n");
}

static void test_pmp(void **state UNUSED) {
    struct import import = assert_reads(
        "Fri Dec 25 09:59:23 UTC 2026\n"
        "    187 wait(libc.so.6),call<void,(invoke.h:61),run<A,,Map<K, V>::get,operator(),??\n",
        "[unknown];operator();Map<K, V>::get;run<A,;call<void,;wait 187\n");
    assert_int_equal(import.unit.kind, UNIT_THREADS);
    assert_int_equal(import.skipped.count, 0);
    assert_reads("Fr 25. Dez 09:59:23 CET 2026\n      1 pause\n", "pause 1\n");
}

#define THREAD_DUMP                                                                                \
    "Full thread dump OpenJDK 64-Bit Server VM:\n\n"                                               \
    "\"main\" #1 prio=5 runnable\n   java.lang.Thread.State: RUNNABLE\n"                           \
    "\tat App.spin(App.java:3)\n\tat App$$Lambda$1/0x00007f01.run(Unknown Source)\n\n"             \
    "\"say \"hi\"\" #2 waiting for monitor entry\n   java.lang.Thread.State: BLOCKED (on object "  \
    "monitor)\n"                                                                                   \
    "\tat App.enter(App.java:9)\n\t- waiting to lock <0x01> (a java.lang.Object)\n\n"              \
    "\"Signal Dispatcher\" #4 daemon\n   java.lang.Thread.State: RUNNABLE\n\n"                     \
    "JNI global refs: 4, weak refs: 0\n\nFound one Java-level deadlock:\n"                         \
    "\"main\":\n\tat App.enter(App.java:9)\n"

static void test_jstack(void **state UNUSED) {
    struct import import =
        assert_reads(THREAD_DUMP THREAD_DUMP, "main;App$$Lambda$1.run_[j];App.spin_[j] 2\n");
    assert_int_equal(import.skipped.count, 0);

    import = (struct import){.wanted = PROFILE_TYPE(TYPE_OFFCPU)};
    CLEANUP(freep) char *waits = convert(THREAD_DUMP, &import);
    assert_string_equal(waits, "say \"hi\";App.enter_[j];[sleep] 1\n");
}

static void test_errors_say_what_was_found(void **state UNUSED) {
    static const char *const cases[][2] = {
        {"", "it is empty"},
        {"# only a comment\n", "it holds no stacks"},
        {"main 0\n", "it holds no stacks"},
        {"Dear \033[31mreader\n", "unknown format, which begins \"Dear ?[31mreader\""},
        {"PERFILE2h", "this is a perf.data file"},
        {"\x1f\x8b\x08", "the gzip data is cut short"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        CLEANUP(freep) char *message = convert(cases[i][0], &(struct import){0});
        if (!text_after(message, cases[i][1]))
            fail_msg("%s", message);
    }
}

static void test_symbol_names(void **state UNUSED) {
    static const char *const cases[][2] = {
        {"(anonymous namespace)::run(void (*)(int))", "(anonymous namespace)::run"},
        {"(anonymous namespace)::run", "(anonymous namespace)::run"},
        {"Box::operator()(int) const", "Box::operator()"},
        {"Box::operator()", "Box::operator()"},
        {"main.(*Server).Run", "main.(*Server).Run"},
        {"core::ptr::drop::h67c9877e6f2a615c", "core::ptr::drop"},
        {"malloc@plt", "malloc@plt"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        CLEANUP(freep) char *name = xstrdup(cases[i][0]);
        symbol_name_shorten(name);
        assert_string_equal(name, cases[i][1]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_folded),
        cmocka_unit_test(test_folded_that_looks_like_something_else),
        cmocka_unit_test(test_lines_across_reads),
        cmocka_unit_test(test_line_limit),
        cmocka_unit_test(test_perf_script),
        cmocka_unit_test(test_pmp),
        cmocka_unit_test(test_jstack),
        cmocka_unit_test(test_errors_say_what_was_found),
        cmocka_unit_test(test_symbol_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
