#include "config/active.h"
#include "config/schedule.h"
#include "scratch.h"
#include "util/clock.h"

#define S USEC_PER_SEC
#define MINUTE (60 * S)
#define HOUR (60 * MINUTE)

/* Rules rather than names, so that no time zone database is needed. */
#define BERLIN "CET-1CEST,M3.5.0,M10.5.0/3"
#define KATHMANDU "<+0545>-5:45"

static uint64_t utc(const char *text) {
    struct tm time = {0};
    assert_non_null(strptime(text, "%Y-%m-%d %H:%M:%S", &time));
    return (uint64_t)timegm(&time) * S;
}

static struct target_config target_in(const char *zone, uint64_t interval, const char *active) {
    static struct active_hours hours;
    setenv("TZ", zone, 1);
    struct error error;
    if (active && active_hours_parse(active, &hours, &error) < 0)
        fail_msg("%s", error.text);
    return (struct target_config){
        .interval = interval, .duration = interval, .active = active ? &hours : NULL};
}

/* Follows the schedule as the daemon does. */
static uint64_t time_sampled(const struct target_config *target, uint64_t now, uint64_t span) {
    uint64_t sampled = 0;
    for (uint64_t end = now + span; now < end;) {
        struct schedule_phase phase = schedule_phase_at(target, now);
        assert_true(phase.end > now);
        uint64_t next = phase.end < end ? phase.end : end;
        sampled += phase.sampling ? next - now : 0;
        now = next;
    }
    return sampled;
}

static void assert_window(const struct target_config *target, const char *now, const char *start,
                          const char *end) {
    struct schedule_phase phase = schedule_phase_at(target, utc(now));
    assert_true(phase.sampling);
    assert_int_equal(phase.start, utc(start));
    assert_int_equal(phase.end, utc(end));
}

static void windows_align_to_the_wall_clock(void **state UNUSED) {
    struct target_config target = target_in(KATHMANDU, 5 * MINUTE, NULL);
    assert_window(&target, "2026-12-25 08:33:12", "2026-12-25 08:30:00", "2026-12-25 08:35:00");
    assert_window(&target, "2026-12-25 08:35:00", "2026-12-25 08:35:00", "2026-12-25 08:40:00");

    target.duration = 10 * S;
    assert_window(&target, "2026-12-25 08:30:09", "2026-12-25 08:30:00", "2026-12-25 08:30:10");
    struct schedule_phase pause = schedule_phase_at(&target, utc("2026-12-25 08:30:10"));
    assert_false(pause.sampling);
    assert_int_equal(pause.end, utc("2026-12-25 08:35:00"));
}

static void active_hours_cut_windows_in_local_time(void **state UNUSED) {
    struct target_config target = target_in(KATHMANDU, HOUR, "Fri 09:00-18:00, Sat 22:00-02:00");
    assert_window(&target, "2026-12-25 03:40:00", "2026-12-25 03:15:00", "2026-12-25 04:00:00");
    assert_window(&target, "2026-12-25 12:00:00", "2026-12-25 12:00:00", "2026-12-25 12:15:00");
    assert_window(&target, "2026-12-26 20:14:59", "2026-12-26 20:00:00", "2026-12-26 20:15:00");
    assert_false(schedule_phase_at(&target, utc("2026-12-25 20:14:59")).sampling);
}

static void spellings_cover_the_right_hours(void **state UNUSED) {
    static const struct {
        const char *text;
        unsigned hours;
    } examples[] = {
        {"09:00-18:00", 63},
        {"Sat,Sun", 48},
        {"Fri-Mon", 96},
        {"Mon-Fri 09:00-18:00, Sat 22:00-02:00", 49},
        {"MONDAY, wed..Thurs 9:00 \u2013 10:00", 3},
        {"Mon-Fri 09:00-12:00, 13:00-18:00", 40},
        {"Mon 09:00:00-10:00:00, Sun", 25},
        {"Tue 00:00-24:00, Tue 22:00-00:00", 24},
    };
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        struct target_config target = target_in("UTC0", HOUR, examples[i].text);
        assert_int_equal(time_sampled(&target, utc("2026-12-21 00:00:00"), 168 * HOUR),
                         examples[i].hours * HOUR);
    }

    static const char *const wrong[] = {
        "9-17",
        "9:00am-5:00pm",
        "09:00",
        "09:00-09:00",
        "09:00-24:01",
        "09:60-10:00",
        "Mon-",
        "T",
        "09:00-18:00 Mon-Fri",
        "Mon 09:00-18:00 UTC",
        "24:00-01:00",
        ",",
    };
    struct active_hours hours;
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        if (active_hours_parse(wrong[i], &hours, NULL) >= 0)
            fail_msg("took '%s'", wrong[i]);
}

static void daylight_saving_skips_and_repeats_an_hour(void **state UNUSED) {
    uint64_t spring = utc("2026-03-28 12:00:00");
    uint64_t autumn = utc("2026-10-24 12:00:00");
    struct target_config target = target_in(BERLIN, MINUTE, "Sun 02:10-02:40");
    assert_int_equal(time_sampled(&target, spring, 24 * HOUR), 0);
    assert_int_equal(time_sampled(&target, autumn, 24 * HOUR), HOUR);

    target = target_in(BERLIN, 24 * HOUR, "Sat 22:00-06:00");
    assert_int_equal(time_sampled(&target, spring, 24 * HOUR), 7 * HOUR);
    assert_int_equal(time_sampled(&target, autumn, 24 * HOUR), 9 * HOUR);

    target = target_in(BERLIN, 24 * HOUR, "Sun 02:30-04:00");
    assert_window(&target, "2026-03-29 01:10:00", "2026-03-29 01:00:00", "2026-03-29 02:00:00");
}

static void a_new_time_zone_takes_effect(void **state UNUSED) {
    struct target_config target = target_in("UTC0", MINUTE, "09:00-10:00");
    assert_true(schedule_phase_at(&target, utc("2026-12-25 09:30:00")).sampling);
    setenv("TZ", BERLIN, 1);
    assert_false(schedule_phase_at(&target, utc("2026-12-25 09:30:00")).sampling);
}

/* Wherever a step or a suspend leaves the clock, the phase is the one that a steady clock would
 * have been in. */
static void clock_steps_and_suspend(void **state UNUSED) {
    static const uint64_t intervals[] = {S, 7 * S, MINUTE, 90 * S, 11 * MINUTE, 3 * HOUR};
    for (int round = 0; round < 3000; round++) {
        struct target_config target =
            target_in(BERLIN, RANDOM_ITEM(intervals), "Sat 18:07-02:30, Sun 02:45-11:11");
        target.duration /= 1 + random_below(2);
        uint64_t now = utc("2026-10-24 12:00:00") + random_below(86400000) * USEC_PER_MSEC;

        struct schedule_phase phase = schedule_phase_at(&target, now);
        assert_int_equal(phase.sampling, now % target.interval < target.duration &&
                                             active_hours_include(target.active, now / S));
        assert_true(phase.end > now);
        struct schedule_phase at_end = schedule_phase_at(&target, phase.end - 1);
        assert_int_equal(at_end.sampling, phase.sampling);
        if (phase.sampling) {
            assert_in_range(now, phase.start, phase.start + target.duration);
            assert_int_equal(at_end.start, phase.start);
            assert_int_equal(schedule_phase_at(&target, phase.start).end, phase.end);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(windows_align_to_the_wall_clock),
        cmocka_unit_test(active_hours_cut_windows_in_local_time),
        cmocka_unit_test(spellings_cover_the_right_hours),
        cmocka_unit_test(daylight_saving_skips_and_repeats_an_hour),
        cmocka_unit_test(a_new_time_zone_takes_effect),
        cmocka_unit_test(clock_steps_and_suspend),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
