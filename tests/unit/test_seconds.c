#include <math.h>

#include "sample_window.h"
#include "source/window_seconds.h"
#include "store/writer.h"

#define WINDOW CLEANUP(window_freep) struct window
#define READER CLEANUP(seconds_reader_freep) struct seconds_reader
#define START (SAMPLE_SECOND * USEC_PER_SEC)

enum {
    SECONDS = 61,
    STACKS = 20,
};

/* From a quarter past its first second, so that it touches 61. */
static struct window *empty_window(void) {
    struct window *window = window_new("t");
    window->start = START + USEC_PER_SEC / 4;
    window->end = window->start + 60 * USEC_PER_SEC;
    window->frequency = 99;
    window->profiles[PROFILE_CPU] = profile_new();
    window->profiles[PROFILE_OFFCPU] = profile_new();
    return window;
}

/* `from` and `to` are in seconds from the window's first. */
static void add_dated(struct profile *profile, const char *stack, double from, double to,
                      double weight) {
    profile_date(profile, add_stack(profile, stack, weight), START + (uint64_t)llround(from * 1e6),
                 START + (uint64_t)llround(to * 1e6), weight);
}

static int open_bytes(const void *bytes, size_t size, struct seconds_reader **reader,
                      struct error *error) {
    int fd = memfd_create("seconds", 0);
    assert_int_equal(file_write_all(fd, bytes, size), 0);
    assert_int_equal(lseek(fd, 0, SEEK_SET), 0);
    return seconds_reader_new(fd, reader, error);
}

static struct seconds_reader *settle(struct window *window, unsigned step) {
    window_settle_seconds(window, step * USEC_PER_SEC);
    struct seconds_reader *reader = NULL;
    assert_int_equal(open_bytes(window->seconds.items, window->seconds.count, &reader, NULL), 0);
    return reader;
}

/* A stack is "N;[state]". */
static int compare_with_model(void *data, const struct seconds_line *line) {
    double *model = ((double(*)[SECONDS])data)[strtol(line->stack.text, NULL, 10)];
    for (int second = 0; second < SECONDS; second++) {
        double weight = (double)second_runs_within(line->runs, second, second + 1);
        assert_true(model[second] == 0 ? weight == 0 : fabs(weight - model[second]) < 3);
        model[second] = 0;
    }
    return 0;
}

static void add_random_wait(struct profile *profile, double model[STACKS][SECONDS]) {
    size_t number = random_below(STACKS);
    CLEANUP(freep) char *stack = xasprintf("%zu;[%s]", number, wait_state_names[number % 4]);
    double from = 0.25 + (double)random_below(59000) / 1000;
    double to = fmin(from + (double)(1 + random_below(number % 2 ? 30000 : 50)) / 1000, 60.25);
    add_dated(profile, stack, from, to, (to - from) * 1e9 + 333);
    for (int second = 0; second < SECONDS; second++)
        model[number][second] +=
            fmax(fmin(to, second + 1) - fmax(from, second), 0) * (1e6 + 0.333 / (to - from));
}

static void what_is_written_reads_back_by_line_and_second(void **state) {
    CLEANUP(closep) int folder = open(*state, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    for (int round = 0; round < 20; round++) {
        double model[STACKS][SECONDS] = {0};
        WINDOW *window = empty_window();
        for (int i = 0; i < 10 * round; i++)
            add_random_wait(window->profiles[PROFILE_OFFCPU], model);
        profile_round(window->profiles[PROFILE_OFFCPU], 1000);
        window_settle_seconds(window, USEC_PER_SEC);
        struct written_window written;
        struct write_options options = {.compress = round % 2, .group = (gid_t)-1};
        assert_int_equal(window_write(folder, window, options, &written), 0);

        CLEANUP(freep) char *path = xasprintf("%s/" SAMPLE_STEM ".json", (char *)*state);
        CLEANUP(window_info_clear) struct window_info info = {0};
        CLEANUP(window_seconds_clear) struct window_seconds seconds = {0};
        assert_int_equal(window_info_load(path, false, &info, NULL), 0);
        assert_int_equal(window_seconds_open(&seconds, &info, NULL), 0);
        assert_int_equal(seconds.head->kinds[PROFILE_OFFCPU].undated, 0);
        for (int wait = 0; wait < WAIT_STATE_COUNT; wait++) {
            for (int second = 0; second < SECONDS; second++)
                info.states[wait] -= (double)seconds.head->states[wait][second];
            assert_true(info.states[wait] == 0);
        }
        assert_int_equal(
            window_seconds_each_line(&seconds, PROFILE_OFFCPU, compare_with_model, model, NULL), 0);
        for (int i = 0; i < STACKS * SECONDS; i++)
            assert_true(model[i / SECONDS][i % SECONDS] == 0);
        assert_int_equal(window_delete(folder, written.stem), 0);
        assert_folder_holds(*state, "");
    }
}

static void undated_lines_spread_evenly_however_small(void **state UNUSED) {
    WINDOW *window = empty_window();
    for (int i = 0; i < 6000; i++) {
        CLEANUP(freep) char *stack = xasprintf("f%d", i);
        add_stack(window->profiles[PROFILE_CPU], stack, 1);
    }
    READER *reader = settle(window, 1);
    const struct seconds_of_kind *cpu = &seconds_reader_head(reader)->kinds[PROFILE_CPU];
    assert_int_equal(cpu->undated, 6000);
    for (int second = 0; second < SECONDS; second++) {
        int due = second == 0 ? 75 : second == 60 ? 25 : 100;
        assert_in_range(cpu->totals[second], due - 7, due + 7);
    }
}

static void dates_outside_the_window_move_into_it(void **state UNUSED) {
    WINDOW *window = empty_window();
    add_dated(window->profiles[PROFILE_CPU], "early", -2, 2, 40);
    add_dated(window->profiles[PROFILE_CPU], "late", 70, 70, 7);
    READER *reader = settle(window, 1);
    const uint64_t expected[SECONDS] = {[0] = 30, [1] = 10, [60] = 7};
    assert_memory_equal(seconds_reader_head(reader)->kinds[PROFILE_CPU].totals, expected,
                        sizeof(expected));
}

static void a_longer_step_evens_out_what_fell_in_it(void **state UNUSED) {
    WINDOW *window = empty_window();
    add_dated(window->profiles[PROFILE_CPU], "f", 18, 41, 2300);
    READER *reader = settle(window, 10);
    const uint64_t by_step[] = {0, 20, 100, 100, 10, 0, 0};
    for (int second = 0; second < SECONDS; second++)
        assert_int_equal(seconds_reader_head(reader)->kinds[PROFILE_CPU].totals[second],
                         by_step[second / 10]);
}

static void a_day_asleep_takes_a_few_bytes(void **state UNUSED) {
    WINDOW *window = empty_window();
    window->end = window->start + 86400 * USEC_PER_SEC;
    add_dated(window->profiles[PROFILE_OFFCPU], "idle;[sleep]", 0.25, 86400.25, 86400e6 - 12345);
    READER *reader = settle(window, 1);
    assert_in_range(window->seconds.count, 1, 400);
    assert_in_range(seconds_reader_head(reader)->states[WAIT_SLEEP][50000], 999999, 1000000);
}

/* Returns a hash of all that it read. */
static int read_all(const seconds_bytes *file, uint64_t *hash, struct error *error) {
    READER *reader = NULL;
    const struct seconds_row *row;
    int r = open_bytes(file->items, file->count, &reader, error);
    for (int kind = PROFILE_CPU; kind <= PROFILE_OFFCPU && r >= 0; kind++) {
        r = seconds_reader_seek(reader, kind, error);
        while (r >= 0 && (r = seconds_reader_next(reader, &row, error)) > 0)
            VECTOR_FOREACH (run, &row->runs)
                *hash = ((*hash * 31 + run->first) * 31 + run->count) * 31 + run->each;
    }
    return r;
}

static void damage_is_never_misread(void **state UNUSED) {
    double model[STACKS][SECONDS] = {0};
    WINDOW *window = empty_window();
    for (int i = 0; i < 30; i++)
        add_random_wait(window->profiles[PROFILE_OFFCPU], model);
    profile_round(window->profiles[PROFILE_OFFCPU], 1000);
    window_settle_seconds(window, USEC_PER_SEC);
    uint64_t sound = 0;
    assert_int_equal(read_all(&window->seconds, &sound, NULL), 0);

    for (size_t at = 0; at < window->seconds.count; at++) {
        uint64_t hash = 0;
        struct error error = {""};
        char bit = (char)(1 << at % 7);
        window->seconds.items[at] ^= bit;
        int r = read_all(&window->seconds, &hash, &error);
        assert_true(r == 0 ? hash == sound : r == -EBADMSG && error.text[0]);
        window->seconds.items[at] ^= bit;
        seconds_bytes start = {window->seconds.items, at};
        assert_int_equal(read_all(&start, &hash, NULL), -EBADMSG);
    }
}

static void faults_in_the_text_are_named(void **state UNUSED) {
#define FIRST "stackd-seconds,1,1798187400,3,1\n"
#define HEAD FIRST "kind,cpu,1,0\ntotal,cpu,0,2*2\n\n"
    static const char *const examples[][2] = {
        {"main;f 1\n", "does not start with"},
        {"stackd-seconds,2,what,ever\n", "version 2"},
        {"stackd-seconds,1,1798187400,99999999,1\n", "first line"},
        {FIRST "kind,cpu,1,0\ntotal,cpu,1*4\n\n", "line 3"},
        {FIRST "kind,cpu,1,0\ntotal,cpu,-1\n\n", "line 3"},
        {FIRST "kind,cpu,1,0\ntotal,cpu,18446744073709551617\n\n", "line 3"},
        {FIRST "kind,cpu,1,0\n\n", "totals of cpu"},
        {FIRST "kind,offcpu,1,0\ntotal,offcpu,1\n\n", "by state"},
        {HEAD "rows,cpu\n", "cut short"},
        {HEAD "rows,cpu\n0,2*0\n", "row 1 of its cpu"},
        {HEAD "rows,cpu\n2*2\n", "do not add up"},
    };
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        struct error error;
        seconds_bytes file = {(char *)examples[i][0], strlen(examples[i][0])};
        assert_int_equal(read_all(&file, &(uint64_t){0}, &error), -EBADMSG);
        assert_contains(error.text, examples[i][1]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(what_is_written_reads_back_by_line_and_second),
        cmocka_unit_test(undated_lines_spread_evenly_however_small),
        cmocka_unit_test(dates_outside_the_window_move_into_it),
        cmocka_unit_test(a_longer_step_evens_out_what_fell_in_it),
        cmocka_unit_test(a_day_asleep_takes_a_few_bytes),
        cmocka_unit_test(damage_is_never_misread),
        cmocka_unit_test(faults_in_the_text_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
