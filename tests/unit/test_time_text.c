#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "formats/time_text.h"
#include "util/clock.h"

/* 2026-12-25 15:30:00 in Berlin. */
#define NOW (UINT64_C(1798209000) * USEC_PER_SEC)

static const struct time_context local = {NOW, false};

static uint64_t parse(const char *text, struct time_context context) {
    uint64_t time = 0;
    struct error error;
    if (time_parse(text, context, &time, &error) < 0)
        fail_msg("%s", error.text);
    return time;
}

static void test_spellings(void **state UNUSED) {
    static const char *const cases[][2] = {
        {"now", "2026-12-25T14:30:00.000Z"},
        {"14:05", "2026-12-25T13:05:00.000Z"},
        {"9:05:07", "2026-12-25T08:05:07.000Z"},
        {"14:05 UTC", "2026-12-25T14:05:00.000Z"},
        {"2026-07-01", "2026-06-30T22:00:00.000Z"},
        {"2026-07-01 14:05", "2026-07-01T12:05:00.000Z"},
        {"Wed 2026-07-01 14:05:00 CEST", "2026-07-01T12:05:00.000Z"},
        {"2026-07-01T14:05:00.25Z", "2026-07-01T14:05:00.250Z"},
        {"2026-07-01T14:05:00-05:30", "2026-07-01T19:35:00.000Z"},
        {"2026-07-01 14:05 +0100", "2026-07-01T13:05:00.000Z"},
        {"2026-10-25 02:30 CEST", "2026-10-25T00:30:00.000Z"},
        {"2026-10-25 02:30 CET", "2026-10-25T01:30:00.000Z"},
        {"20261225T083000Z", "2026-12-25T08:30:00.000Z"},
        {"today", "2026-12-24T23:00:00.000Z"},
        {"Yesterday 14:05", "2026-12-24T13:05:00.000Z"},
        {"-1h", "2026-12-25T13:30:00.000Z"},
        {"+5min", "2026-12-25T14:35:00.000Z"},
        {"1h 30min ago", "2026-12-25T13:00:00.000Z"},
        {"2 days ago", "2026-12-23T14:30:00.000Z"},
        {"@1798187400", "2026-12-25T08:30:00.000Z"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(time_format_rfc3339(parse(cases[i][0], local)).text, cases[i][1]);
    assert_int_equal(parse("14:30", (struct time_context){NOW, true}), NOW);
}

static void test_what_is_no_time(void **state UNUSED) {
    static const char *const cases[] = {
        "",           "1h",         "14", "25:00", "14:60",      "14:05pm",
        "2026-02-30", "12/25/2026", "-",  " ago",  "9999-01-01", "14:05 Mars",
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        uint64_t time;
        if (time_parse(cases[i], local, &time, NULL) != -EINVAL)
            fail_msg("accepted \"%s\"", cases[i]);
    }
}

static void assert_range(struct time_range_words words, const char *expected) {
    struct time_range range;
    struct error error;
    if (time_range_parse(words, local, "--", &range, &error) < 0)
        assert_string_equal(error.text, expected);
    else
        assert_string_equal(time_range_format(range, false).text, expected);
}

static void test_ranges(void **state UNUSED) {
    assert_range((struct time_range_words){.last = "15m"}, "since 2026-12-25 15:15:00 CET");
    assert_range((struct time_range_words){.last = "1h", .until = "12:00"},
                 "2026-12-25 11:00:00 to 12:00:00 CET");
    assert_range((struct time_range_words){.at = "12:00"}, "2026-12-25 12:00:00 CET");
    assert_range((struct time_range_words){.since = "2026-10-25", .until = "2026-10-26"},
                 "2026-10-25 00:00:00 CEST to 2026-10-26 00:00:00 CET");
    assert_range(
        (struct time_range_words){.since = "13:00", .until = "12:00"},
        "--since (2026-12-25 13:00:00 CET) must be before --until (2026-12-25 12:00:00 CET)");
    assert_range((struct time_range_words){.last = "1h", .since = "12:00"},
                 "give --last or --since, not both");
    assert_range((struct time_range_words){.last = "0"}, "--last: the length must be more than 0");
}

static void test_ranges_that_touch_do_not_overlap(void **state UNUSED) {
    struct time_range window = {60, 120};
    assert_true(time_range_overlaps((struct time_range){0}, window));
    assert_true(time_range_overlaps((struct time_range){119, 0}, window));
    assert_true(time_range_overlaps((struct time_range){60, 61}, window));
    assert_false(time_range_overlaps((struct time_range){120, 0}, window));
    assert_false(time_range_overlaps((struct time_range){0, 60}, window));
}

int main(void) {
    setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
    tzset();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_spellings),
        cmocka_unit_test(test_what_is_no_time),
        cmocka_unit_test(test_ranges),
        cmocka_unit_test(test_ranges_that_touch_do_not_overlap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
