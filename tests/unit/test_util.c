#include "scratch.h"
#include "util/clock.h"
#include "util/error.h"
#include "util/failpoint.h"
#include "util/table.h"

/* Small tables, where runs of slots often wrap around the end, as well as large ones. */
static void table_agrees_with_an_array(void **state UNUSED) {
    static char values[2];
    for (size_t keys = 3; keys <= 3072; keys *= 2) {
        CLEANUP(freep) void **model = xcalloc(keys, sizeof(*model));
        struct table table = {0};
        size_t count = 0;
        for (int step = 0; step < 10000; step++) {
            size_t index = random_below(keys);
            uint64_t key = index * index << keys % 41;
            void *value = random_below(3) ? &RANDOM_ITEM(values) : NULL;
            assert_ptr_equal(table_get(&table, key), model[index]);
            assert_ptr_equal(value ? table_put(&table, key, value) : table_remove(&table, key),
                             model[index]);
            count += (size_t)((value != NULL) - (model[index] != NULL));
            model[index] = value;
            assert_int_equal(table.count, count);
        }
        void *value;
        TABLE_FOREACH (value, &table)
            count--;
        assert_int_equal(count, 0);
        table_clear(&table, NULL);
        assert_null(table_get(&table, 0));
    }
}

static void only_printable_utf8_survives(void **state UNUSED) {
    static const char *const examples[][2] = {
        {"caf\u00e9 \u4e2d \U0001f525", "caf\u00e9 \u4e2d \U0001f525"},
        {"a\n\t\x1b[0m\x7f", "a???[0m?"},
        {"C1 \xc2\x9b", "C1 ??"},
        {"overlong \xc0\xaf \xe0\x80\xaf", "overlong ?? ???"},
        {"surrogate \xed\xa0\x80", "surrogate ???"},
        {"too high \xf4\x90\x80\x80", "too high ????"},
        {"separator \u2028", "separator ???"},
        {"cut \xe4\xb8", "cut ??"},
    };
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        CLEANUP(freep) char *text = xstrdup(examples[i][0]);
        text_make_printable(text);
        assert_string_equal(text, examples[i][1]);
    }
}

static void ends_of_text(void **state UNUSED) {
    assert_true(text_ends_with("a.conf", ".conf"));
    assert_false(text_ends_with("conf", ".conf"));
    assert_string_equal(text_after("abc", "ab"), "c");
    assert_null(text_after("a", "ab"));
    assert_string_equal(text_trim((char[]){" \ta b\r\n"}), "a b");
    assert_string_equal(text_trim((char[]){"  "}), "");
}

static void an_error_can_wrap_itself(void **state UNUSED) {
    struct error error = {"cause"};
    assert_int_equal(error_set(&error, -EIO, "\x1b: %s", error.text), -EIO);
    assert_string_equal(error.text, "?: cause");
}

static void reading_stops_at_the_limit(void **state UNUSED) {
    static char bytes[10000] = "text";
    scratch_write_bytes("file", bytes, sizeof(bytes));
    CLEANUP(freep) char *data = NULL;
    size_t size;
    assert_int_equal(file_read_at(AT_FDCWD, "file", sizeof(bytes) - 1, &data, &size), -EFBIG);
    assert_int_equal(file_read_at(AT_FDCWD, "file", sizeof(bytes), &data, &size), 0);
    assert_int_equal(size, sizeof(bytes));
    assert_memory_equal(data, bytes, size);
}

static void fail_points_act_only_in_test_builds(void **state UNUSED) {
    setenv("STACKD_FAILPOINTS", "full=ENOSPC,slow=sleep:20,never=abort@0,half=EIO@0.5", 1);
#ifdef ENABLE_FAILPOINTS
    assert_int_equal(failpoint("full"), -ENOSPC);
    assert_int_equal(failpoint("ful"), 0);
    assert_int_equal(failpoint("never"), 0);
    uint64_t before = clock_now(CLOCK_MONOTONIC);
    assert_int_equal(failpoint("slow"), 0);
    assert_true(clock_now(CLOCK_MONOTONIC) - before >= 20 * USEC_PER_MSEC);
    int failures = 0;
    for (int i = 0; i < 1000; i++)
        failures += failpoint("half") == -EIO;
    assert_in_range(failures, 350, 650);
#else
    assert_int_equal(failpoint("full"), 0);
#endif
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(table_agrees_with_an_array),
        cmocka_unit_test(only_printable_utf8_survives),
        cmocka_unit_test(ends_of_text),
        cmocka_unit_test(an_error_can_wrap_itself),
        scratch_test(reading_stops_at_the_limit),
        cmocka_unit_test(fail_points_act_only_in_test_builds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
