#include "config/value.h"
#include "scratch.h"
#include "util/clock.h"

#define S USEC_PER_SEC
#define G (UINT64_C(1) << 30)

struct example {
    const char *text;
    uint64_t value;
};

typedef int (*parse_fn)(const char *text, uint64_t *value, struct error *error);

static void assert_parses(parse_fn parse, const struct example *examples) {
    for (; examples->text; examples++) {
        uint64_t value;
        if (parse(examples->text, &value, NULL) < 0 || value != examples->value)
            fail_msg("misread '%s'", examples->text);
    }
}

static void assert_refuses(parse_fn parse, int code, const char *const *texts) {
    for (; *texts; texts++) {
        uint64_t value = 42;
        struct error error;
        if (parse(*texts, &value, &error) != code || value != 42)
            fail_msg("took '%s'", *texts);
        assert_contains(error.text, *texts);
    }
}

static void durations(void **state UNUSED) {
    static const struct example good[] = {
        {"90", 90 * S},
        {"0", 0},
        {"90s", 90 * S},
        {"5m", 300 * S},
        {"5 MIN", 300 * S},
        {"1h30m", 5400 * S},
        {"1h 30min", 5400 * S},
        {"1.5h", 5400 * S},
        {".5", S / 2},
        {"0.1s", S / 10},
        {"2 Weeks", 1209600 * S},
        {"7D", 604800 * S},
        {"250\u00b5s", 250},
        {"10ms", 10000},
        {"1month", 2629800 * S},
        {0},
    };
    assert_parses(value_parse_duration, good);
    assert_refuses(value_parse_duration, -EINVAL,
                   (const char *[]){"", "s", "-1s", "5M", "1h 30", "1,5h", "1:30", "5 parsecs",
                                    "1.2.3", "1e3", "0x10", NULL});
    assert_refuses(value_parse_duration, -ERANGE,
                   (const char *[]){"99999999999999999999", "600000y", "290000y 290000y", NULL});
}

static void sizes(void **state UNUSED) {
    static const struct example good[] = {
        {"0", 0},         {"4096", 4096},      {"512K", 524288}, {"5G", 5 * G},    {"5gb", 5 * G},
        {"5 GiB", 5 * G}, {"1.5G", G * 3 / 2}, {"2T", 2048 * G}, {"10 bytes", 10}, {0},
    };
    assert_parses(value_parse_size, good);
    assert_refuses(value_parse_size, -EINVAL,
                   (const char *[]){"", "G", "1.5", "1,5G", "10%", "1G 5M", "-1", "1 000", NULL});
    assert_refuses(value_parse_size, -ERANGE, (const char *[]){"99999999T", NULL});
}

static void numbers(void **state UNUSED) {
    static const struct example good[] = {{"099", 99}, {"18446744073709551615", UINT64_MAX}, {0}};
    assert_parses(value_parse_number, good);
    assert_refuses(value_parse_number, -EINVAL,
                   (const char *[]){"", "-1", "1.000", "1,000", "0x10", "9 9", NULL});
    assert_refuses(value_parse_number, -ERANGE, (const char *[]){"18446744073709551616", NULL});
}

static void booleans(void **state UNUSED) {
    static const char *const words[] = {"no", "Yes", "FALSE", "true", "off", "On", "0", "1"};
    bool value;
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        assert_int_equal(value_parse_boolean(words[i], &value, NULL), 0);
        assert_int_equal(value, i % 2);
    }
    assert_int_equal(value_parse_boolean("", &value, NULL), -EINVAL);
    assert_int_equal(value_parse_boolean("yes true", &value, NULL), -EINVAL);
}

static void formatting(void **state UNUSED) {
    assert_string_equal(value_format_duration(0).text, "0s");
    assert_string_equal(value_format_duration(5401 * S).text, "1h 30min");
    assert_string_equal(value_format_duration(86400 * S * 30).text, "30d");
    assert_string_equal(value_format_exact_duration(0).text, "0s");
    assert_string_equal(value_format_exact_duration(3630 * S + S / 2).text, "1h 30s 500ms");
    assert_string_equal(value_format_exact_duration(86400 * S * 200000000 - 1).text,
                        "199999999d 23h 59min 59s 999ms 999us");
    assert_string_equal(value_format_size(0).text, "0B");
    assert_string_equal(value_format_size(5 * G).text, "5G");
    assert_string_equal(value_format_size(1536).text, "1.5K");

    for (int i = 0; i < 1000; i++) {
        uint64_t duration = (uint64_t)random_below(INT32_MAX) << random_below(24);
        uint64_t read;
        assert_int_equal(value_parse_duration(value_format_duration(duration).text, &read, NULL),
                         0);
        assert_in_range(read, duration - duration / 24, duration);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(durations), cmocka_unit_test(sizes),      cmocka_unit_test(numbers),
        cmocka_unit_test(booleans),  cmocka_unit_test(formatting),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
