/* Windows, reloads and triggers, in simulated time. */
#include "config_text.h"
#include "simulation/simulation.h"

#include <math.h>

#include "trigger/triggers.h"
#include "util/compare.h"

/* A Monday, at 00:00 UTC. The tests' times count from it. */
#define EPOCH (UINT64_C(1767571200) * SEC)
#define MINUTE (60 * SEC)
#define TARGET(name, keys) "[target " name "]\ncomm = " name "\n" keys "\n"
#define TRIGGER(keys) "[trigger hot]\ntarget = a\ncapture = 4s\n" keys "\n"

typedef VECTOR(struct window *) window_list;

static struct rig {
    struct config *config;
    struct config *next_config;
    struct profiler *profiler;
    struct triggers *triggers;
    window_list regular;
    window_list extra;
    window_list incidents;
    unsigned awaited; /* callbacks */
    bool flushes_at_next_window;
} rig;

static uint64_t no_latency(void) {
    return 0;
}

static uint64_t latency_of_30_ms(void) {
    return 30 * MSEC;
}

/* Whatever else happened, a window holds just the time between its edges. */
static void keep(window_list *list, struct window *window) {
    double length = (double)(window->end - window->start);
    if (length > 0) {
        assert_int_equal(profile_total(window->profiles[PROFILE_OFFCPU]), length);
        double samples = length / SEC * window->frequency;
        assert_true(fabs(profile_total(window->profiles[PROFILE_CPU]) - samples) < 0.6);
    }
    VECTOR_PUSH(list, window);
}

static void flush(void);

static void on_regular(void *data UNUSED, struct window *window) {
    keep(&rig.regular, window);
    if (rig.flushes_at_next_window)
        flush();
    rig.flushes_at_next_window = false;
}

static void on_incident(void *data UNUSED, struct window *window) {
    keep(&rig.incidents, window);
}

static void on_done(void *data UNUSED) {
    assert_true(rig.awaited-- > 0);
}

static void on_extra(void *data, struct window *window) {
    if (window)
        keep(&rig.extra, window);
    on_done(data);
}

static void on_configured(void *data UNUSED) {
    triggers_configure(rig.triggers, rig.next_config);
    config_free(rig.config);
    rig.config = TAKE(rig.next_config);
}

static void reload(const char *text) {
    rig.next_config = load_text(text);
    profiler_configure(rig.profiler, rig.next_config, on_configured, NULL);
}

static void start_at(uint64_t time, const char *text) {
    simulation.wall_offset = EPOCH + time - simulation.monotonic;
    assert_int_equal(profiler_new(NULL, NULL, NULL, on_regular, NULL, &rig.profiler, NULL), 0);
    rig.triggers = triggers_new(NULL, rig.profiler, NULL);
    reload(text);
    simulation_run_for(0);
}

static void run_until(uint64_t time) {
    simulation_run_for(EPOCH + time - simulation_wall());
}

static struct target *target(const char *name) {
    return profiler_find_target(rig.profiler, name);
}

static void record(const char *name, uint64_t length, unsigned frequency, void *tag) {
    rig.awaited++;
    target_record(target(name), length, frequency, 0, on_extra, tag);
}

static void flush(void) {
    rig.awaited++;
    profiler_flush(rig.profiler, on_done, NULL);
}

static void on_finished(void *data) {
    triggers_finish(rig.triggers, on_done, data);
}

static void stop(void) {
    while (rig.next_config)
        simulation_run_for(MSEC);
    rig.awaited++;
    profiler_finish(rig.profiler, on_finished, NULL);
    simulation_run_for(MINUTE);
    assert_int_equal(rig.awaited, 0);
    assert_int_equal(simulation_deferred_count(), 0);
}

static void free_windows(window_list *list) {
    VECTOR_FOREACH (window, list)
        window_free(*window);
    VECTOR_CLEAR(list);
}

static void reset(void) {
    profiler_free(rig.profiler);
    triggers_free(rig.triggers);
    config_free(rig.config);
    free_windows(&rig.regular);
    free_windows(&rig.extra);
    free_windows(&rig.incidents);
    rig = (struct rig){0};
    simulation = (struct simulation){.latency = no_latency,
                                     .frequency_limit = 100000,
                                     .stored = on_incident,
                                     .monotonic = 1000 * SEC};
}

static int enter(void **state) {
    setenv("TZ", "UTC", true);
    reset();
    return config_test_enter(state);
}

static int leave(void **state) {
    stop();
    reset();
    return scratch_leave(state);
}

static double seconds_of(uint64_t wall) {
    return (double)(int64_t)(wall - EPOCH) / SEC;
}

/* `expected` has each window's seconds, and a '~' if it is partial: "3-10~ 10-20". */
static void assert_windows(const window_list *list, const char *name, const char *expected) {
    struct error text = {""};
    VECTOR_FOREACH (window, list)
        if (text_equal((*window)->target, name))
            error_format(&text, "%s %g-%g%s", text.text, seconds_of((*window)->start),
                         seconds_of((*window)->end), (*window)->partial ? "~" : "");
    assert_string_equal(text_skip_spaces(text.text), expected);
}

static void test_edges_lie_on_multiples_of_the_interval(void **state UNUSED) {
    start_at(3 * SEC, TARGET("a", "interval = 10s") TARGET("b", "interval = 15s"));
    run_until(31 * SEC);
    assert_windows(&rig.regular, "a", "3-10~ 10-20 20-30");
    assert_windows(&rig.regular, "b", "3-15~ 15-30");
}

static void test_slow_drains_move_no_edge(void **state UNUSED) {
    simulation.latency = latency_of_30_ms;
    start_at(3 * SEC, TARGET("a", "interval = 10s"));
    run_until(31 * SEC);
    assert_windows(&rig.regular, "a", "3.03-10~ 10-20 20-30");
}

static void test_a_flush_and_a_stop_end_the_window_early(void **state UNUSED) {
    start_at(0, TARGET("a", "interval = 10s"));
    run_until(14 * SEC);
    flush();
    run_until(27 * SEC);
    stop();
    assert_windows(&rig.regular, "a", "0-10 10-14~ 14-20~ 20-27~");
}

static void test_the_first_window_waits_for_binaries_but_not_for_ever(void **state UNUSED) {
    simulation.unprepared = true;
    start_at(0, TARGET("a", "interval = 10s"));
    run_until(11 * SEC);
    assert_windows(&rig.regular, "a", "5-10~");
}

static void test_a_pause_stands_by_and_rescans_before_it_ends(void **state UNUSED) {
    start_at(0, TARGET("a", "interval = 10s\nduration = 2s"));
    run_until(8 * SEC);
    assert_true(simulation.frequency == 0 && !simulation.watching && simulation.rescans == 0);
    run_until(9900 * MSEC);
    assert_true(simulation.frequency == 0 && simulation.watching && simulation.rescans == 1);
    run_until(25 * SEC);
    assert_windows(&rig.regular, "a", "0-2 10-12 20-22");
}

static void test_active_hours_bound_the_windows(void **state UNUSED) {
    start_at(0, TARGET("a", "interval = 2m\nactive = Mon 00:03-00:07"));
    run_until(MINUTE * 60 * 24 * 7 + 5 * MINUTE);
    assert_windows(&rig.regular, "a", "180-240 240-360 360-420 604980-605040");
}

static void test_a_clock_jump_ends_the_window_with_its_true_length(void **state UNUSED) {
    start_at(0, TARGET("a", "interval = 10s"));
    run_until(4 * SEC);
    simulation_set_wall(EPOCH + 107 * SEC);
    run_until(122 * SEC);
    simulation_set_wall(EPOCH + 51 * SEC);
    run_until(71 * SEC);
    assert_windows(&rig.regular, "a", "0-4~ 107-110~ 110-120 120-122~ 51-60~ 60-70");
}

static void test_a_clock_jump_can_end_a_pause(void **state UNUSED) {
    start_at(0, TARGET("a", "interval = 1h\nduration = 10s"));
    run_until(20 * SEC);
    simulation_set_wall(EPOCH + 3604 * SEC);
    run_until(3620 * SEC);
    assert_windows(&rig.regular, "a", "0-10 3604-3610~");
}

static void test_a_reload_disturbs_only_the_targets_that_it_changes(void **state UNUSED) {
    start_at(0, "[stackd]\ninterval = 10s\n" TARGET("kept", "") TARGET("changed", "")
                    TARGET("removed", ""));
    run_until(4 * SEC);
    reload("[stackd]\ninterval = 10s\n" TARGET("added", "") TARGET("changed", "frequency = 500")
               TARGET("kept", ""));
    run_until(21 * SEC);
    assert_windows(&rig.regular, "kept", "0-10 10-20");
    assert_windows(&rig.regular, "changed", "0-4~ 4-10~ 10-20");
    assert_windows(&rig.regular, "removed", "0-4~");
    assert_windows(&rig.regular, "added", "4-10~ 10-20");
}

static void test_a_reload_cuts_short_only_a_changed_targets_recording(void **state UNUSED) {
    start_at(0, TARGET("a", "") TARGET("b", ""));
    record("a", 8 * SEC, 99, NULL);
    record("b", 8 * SEC, 99, NULL);
    run_until(3 * SEC);
    reload(TARGET("a", "") TARGET("b", "inlines = no"));
    run_until(9 * SEC);
    assert_windows(&rig.extra, "a", "0-8");
    assert_windows(&rig.extra, "b", "0-3~");
}

static void test_a_flush_is_answered_by_a_target_that_is_leaving(void **state UNUSED) {
    start_at(0, TARGET("a", ""));
    run_until(3 * SEC);
    simulation.latest_due_first = rig.flushes_at_next_window = true;
    reload(TARGET("b", ""));
    run_until(4 * SEC);
    assert_false(rig.flushes_at_next_window);
    assert_int_equal(rig.awaited, 0);
}

static void test_recordings_overlap_windows_and_each_other(void **state UNUSED) {
    start_at(0, TARGET("a", "interval = 10s"));
    run_until(7 * SEC);
    record("a", 15 * SEC, 99, NULL);
    run_until(9 * SEC);
    record("a", 2 * SEC, 997, NULL);
    run_until(10500 * MSEC);
    assert_int_equal(simulation.frequency, 997);
    run_until(31 * SEC);
    assert_int_equal(simulation.frequency, 99);
    assert_windows(&rig.extra, "a", "9-11 7-22");
    assert_windows(&rig.regular, "a", "0-10 10-20 20-30");
}

static void test_a_recording_in_a_pause_samples_until_it_is_cancelled(void **state) {
    start_at(0, TARGET("a", "interval = 10s\nduration = 1s"));
    run_until(3 * SEC);
    record("a", MINUTE, 99, state);
    run_until(5 * SEC);
    assert_int_equal(simulation.frequency, 99);
    assert_true(target_cancel_recording(target("a"), state));
    rig.awaited--;
    run_until(6 * SEC);
    assert_int_equal(simulation.frequency, 0);
    run_until(12 * SEC);
    assert_windows(&rig.extra, "a", "");
    assert_windows(&rig.regular, "a", "0-1 10-11");
}

static void test_a_window_has_the_frequency_that_the_kernel_allowed(void **state UNUSED) {
    simulation.frequency_limit = 250;
    start_at(0, TARGET("a", "interval = 10s\nfrequency = 999"));
    run_until(11 * SEC);
    assert_int_equal(rig.regular.items[0]->frequency, 250);
}

static void read_until(uint64_t time, double value) {
    simulation.reading = value;
    run_until(time);
}

static void test_a_trigger_waits_out_its_hold_and_its_cooldown(void **state UNUSED) {
    start_at(0, TARGET("a", "") TRIGGER("when = threads > 5\nfor = 3s\ncooldown = 19.5s"));
    read_until(2500 * MSEC, 9);
    read_until(9500 * MSEC, 1);
    assert_windows(&rig.incidents, "a", "");
    read_until(45 * SEC, 9);
    assert_windows(&rig.incidents, "a", "13-17 37-41");
    assert_windows(&rig.regular, "a", "0-13~ 13-37~");
    assert_int_equal(rig.incidents.items[0]->frequency, 997);
}

static int fire(bool force) {
    CLEANUP(freep) char *folder = NULL;
    struct error error;
    return triggers_fire(rig.triggers, "hot", &(struct firing){.despite_cooldown = force}, &folder,
                         &error);
}

static void test_a_cooldown_outlasts_clock_jumps_and_reloads_that_keep_it(void **state UNUSED) {
    start_at(0, TARGET("a", "") TRIGGER("cooldown = 1h"));
    assert_int_equal(fire(false), 0);
    assert_int_equal(fire(true), -EBUSY);
    run_until(5 * SEC);
    simulation_set_wall(EPOCH + 200 * MINUTE);
    reload(TARGET("a", "") TARGET("b", "") TRIGGER("cooldown = 1h"));
    simulation_run_for(SEC);
    assert_int_equal(fire(false), -EBUSY);
    reload(TARGET("a", "") TRIGGER("cooldown = 2h"));
    simulation_run_for(SEC);
    assert_int_equal(fire(false), 0);
}

static void test_a_stop_keeps_what_a_capture_has(void **state UNUSED) {
    start_at(0, TARGET("a", "") TRIGGER(""));
    assert_int_equal(fire(false), 0);
    run_until(3 * SEC);
    stop();
    assert_windows(&rig.incidents, "a", "0-3~");
}

static uint64_t random_latency(void) {
    static const uint64_t scales[] = {1, 1, MSEC, MSEC, 50 * MSEC, 1500 * MSEC};
    return random_below(scales[random_below(COUNT_OF(scales))]);
}

#define STEADY TARGET("a", "interval = 2s") TRIGGER("when = threads > 5\nfor = 1s\ncooldown = 3s")

static const char *const random_configs[] = {
    STEADY,
    STEADY TARGET("b", "interval = 1s"),
    STEADY TARGET("b", "interval = 3s\nduration = 1s\nfrequency = 1000"),
};

static void do_something(void) {
    size_t count = profiler_target_count(rig.profiler);
    const char *name = target_config(profiler_target(rig.profiler, random_below(count)))->name;
    static char tags[3];
    void *tag = &tags[random_below(sizeof(tags))];
    size_t choice = random_below(7);
    if (choice <= 1)
        record(name, MSEC + random_below(5 * SEC), 1 + (unsigned)random_below(2000), tag);
    else if (choice == 2)
        rig.awaited -= target_cancel_recording(target(name), tag);
    else if (choice == 3)
        flush();
    else if (choice == 4 && !rig.next_config)
        reload(random_configs[random_below(COUNT_OF(random_configs))]);
    else if (choice == 5)
        simulation.reading = (double)random_below(10);
    else
        (void)fire(true);
}

static int compare_windows(const void *left, const void *right) {
    const struct window *a = *(struct window *const *)left;
    const struct window *b = *(struct window *const *)right;
    return COMPARE(a->start, b->start) ?: COMPARE(a->end, b->end);
}

/* Target a's windows cover just that range, and b's never overlap. */
static void assert_gapless(uint64_t start, uint64_t end) {
    qsort(rig.regular.items, rig.regular.count, sizeof(struct window *), compare_windows);
    uint64_t a_reaches = start;
    uint64_t b_reaches = 0;
    VECTOR_FOREACH (item, &rig.regular) {
        const struct window *window = *item;
        if (text_equal(window->target, "a")) {
            assert_int_equal(window->start, a_reaches);
            a_reaches = window->end;
        } else {
            assert_true(window->start >= b_reaches);
            b_reaches = window->end;
        }
    }
    assert_true(a_reaches >= end);
}

/* random_below has a fixed seed. `keep` checks the weights, and `stop` that all were answered. */
static void test_windows_are_gapless_whatever_happens(void **state UNUSED) {
    for (int run = 0; run < 100; run++) {
        reset();
        start_at(random_below(10 * SEC), random_configs[0]);
        uint64_t start = simulation_wall();
        simulation.latency = random_latency;
        simulation.latest_due_first = run % 2;
        for (int step = 0; step < 200; step++) {
            do_something();
            if (random_below(4) > 0)
                simulation_run_for(random_latency());
        }
        uint64_t end = simulation_wall();
        stop();
        assert_gapless(start, end);
    }
}

#define timeline_test(test) cmocka_unit_test_setup_teardown(test, enter, leave)

int main(void) {
    const struct CMUnitTest tests[] = {
        timeline_test(test_edges_lie_on_multiples_of_the_interval),
        timeline_test(test_slow_drains_move_no_edge),
        timeline_test(test_a_flush_and_a_stop_end_the_window_early),
        timeline_test(test_the_first_window_waits_for_binaries_but_not_for_ever),
        timeline_test(test_a_pause_stands_by_and_rescans_before_it_ends),
        timeline_test(test_active_hours_bound_the_windows),
        timeline_test(test_a_clock_jump_ends_the_window_with_its_true_length),
        timeline_test(test_a_clock_jump_can_end_a_pause),
        timeline_test(test_a_reload_disturbs_only_the_targets_that_it_changes),
        timeline_test(test_a_reload_cuts_short_only_a_changed_targets_recording),
        timeline_test(test_a_flush_is_answered_by_a_target_that_is_leaving),
        timeline_test(test_recordings_overlap_windows_and_each_other),
        timeline_test(test_a_recording_in_a_pause_samples_until_it_is_cancelled),
        timeline_test(test_a_window_has_the_frequency_that_the_kernel_allowed),
        timeline_test(test_a_trigger_waits_out_its_hold_and_its_cooldown),
        timeline_test(test_a_cooldown_outlasts_clock_jumps_and_reloads_that_keep_it),
        timeline_test(test_a_stop_keeps_what_a_capture_has),
        timeline_test(test_windows_are_gapless_whatever_happens),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
