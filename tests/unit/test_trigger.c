/* What [trigger] sections mean, and when a series of readings fires one, on an injected clock. */
#include "config_text.h"
#include "trigger/alarm.h"

#define CONFIG CLEANUP(config_freep) struct config
#define HEADER "[target db]\ncomm = db\n[trigger t]\n"

static struct config *load_trigger(const char *settings) {
    CLEANUP(freep) char *text = xasprintf(HEADER "target = db\n%s", settings);
    return load_text(text);
}

static void documented_defaults(void **state UNUSED) {
    CONFIG *plain = load_trigger("");
    CONFIG *full = load_trigger("for = 5s\ncapture = 30s\nfrequency = 997\ncooldown = 5min");
    assert_int_equal(plain->triggers.items->when.reading, READING_NONE);
    assert_true(trigger_config_equal(plain->triggers.items, full->triggers.items));
}

static void conditions_as_people_write_them(void **state UNUSED) {
    static const struct condition cases[] = {
        {READING_CPU, COMPARE_ABOVE, 150, NULL, "cpu>150"},
        {READING_CPU, COMPARE_BELOW, 2.5, NULL, "CPU  <\t2.5 %   # idle"},
        {READING_RSS, COMPARE_ABOVE, 1536 << 20, NULL, "\"rss > 1.5 GiB\""},
        {READING_RSS, COMPARE_NEW_HIGH, 10, NULL, "rss New-High 10%"},
        {READING_THREADS, COMPARE_BELOW, 1, NULL, "threads < 1"},
        {READING_RUNNING, COMPARE_ABOVE, 8, NULL, "running > 8"},
        {READING_UNINTERRUPTIBLE, COMPARE_ABOVE, 0, NULL, "uninterruptible > 0"},
        {READING_WAITING, COMPARE_ABOVE, 20, "(a|b)<int>::c", "waiting((a|b)<int>::c) > 20"},
        {READING_WAITING, COMPARE_ABOVE, 2, "lock_wait", "waiting ( 'lock_wait' )>2 # (why)"},
        {READING_DEADLOCKS, COMPARE_ABOVE, 0, NULL, "deadlocks > 0"},
        {READING_PSI_MEMORY, COMPARE_ABOVE, 10, NULL, "psi.memory > 10%"},
    };
    for (const struct condition *want = cases; want < cases + COUNT_OF(cases); want++) {
        CLEANUP(freep) char *line = xasprintf("when = %s", want->text);
        CONFIG *config = load_trigger(line);
        const struct condition *got = &config->triggers.items->when;
        assert_int_equal(got->reading, want->reading);
        assert_int_equal(got->comparison, want->comparison);
        assert_true(got->limit == want->limit);
        assert_string_equal(got->pattern ?: "", want->pattern ?: "");
    }
}

static void mistakes_name_their_line_and_cause(void **state UNUSED) {
    static const char *const cases[][2] = {
        {"target = bd", "there is no [target bd]"},
        {"when = thread > 5", "threads"},
        {"when = cpu", "must be followed by > or <"},
        {"when = cpu >= 5", "must be followed by > or <"},
        {"when = cpu >", "the limit is missing"},
        {"when = cpu > 1,5", "not a percentage"},
        {"when = cpu > 5 and rss > 1G", "not a percentage"},
        {"when = cpu new-high 5%", "only rss"},
        {"when = rss > 500", "add a unit"},
        {"when = threads < 0", "never below"},
        {"when = psi.io > 100", "never above"},
        {"when = waiting > 5", "needs a frame"},
        {"when = waiting([) > 5", "when: "},
        {"capture = 2h", "maximum"},
        {"interval = 5s", "belongs under a [target NAME]"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        CLEANUP(freep) char *text = xasprintf(HEADER "%s\n", cases[i][0]);
        scratch_write("a.conf", text);
        assert_load_fails("a.conf", "a.conf:4: ", cases[i][1]);
    }
    scratch_write("a.conf", HEADER);
    assert_load_fails("a.conf", "a.conf:3: ", "add target = NAME");
}

/* Each digit is a reading, a second after the last. `expected` marks those that fire. */
static void assert_fires(const char *settings, const char *readings, const char *expected) {
    CONFIG *config = load_trigger(settings);
    struct alarm alarm = {0};
    CLEANUP(freep) char *marks = xstrdup(readings);
    for (size_t i = 0; readings[i]; i++) {
        uint64_t now = (i + 1) * USEC_PER_SEC - i * USEC_PER_MSEC; /* each a little early */
        bool due = alarm_feed(&alarm, config->triggers.items, now,
                              (struct alarm_reading){now, readings[i] - '0'});
        marks[i] = due ? '^' : '.';
        if (due)
            alarm_on_fired(&alarm);
    }
    assert_string_equal(marks, expected);
}

static void a_condition_must_hold_without_a_break(void **state UNUSED) {
    assert_fires("when = threads > 5\nfor = 2s", "9959969999", ".....^..^.");
    assert_fires("when = threads < 5\nfor = 0", "9459", ".^..");
    assert_fires("when = threads > 5\nfor = 100ms", "9099", "...^");
}

static void each_new_high_must_pass_the_last(void **state UNUSED) {
    assert_fires("when = rss new-high 50%\nfor = 0", "02341467", "...^...^");
    assert_fires("when = rss new-high 50%\nfor = 1s", "292449", "....^.");
    assert_fires("when = rss new-high 50%\nfor = 0", "49012", ".^..^");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        config_test(documented_defaults),
        config_test(conditions_as_people_write_them),
        config_test(mistakes_name_their_line_and_cause),
        config_test(a_condition_must_hold_without_a_break),
        config_test(each_new_high_must_pass_the_last),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
