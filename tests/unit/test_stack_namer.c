#include "naming/stack_namer.h"
#include "profile/frame.h"
#include "scratch.h"
#include "util/memory_budget.h"

enum {
    DEPTH = 500,
    PROCESSES = 4000,
    TARGETS = 4,
};

static void add_deep_stack(struct stack_namer *namer, uint32_t pid, uint64_t weight) {
    struct stack stack = {
        {.pid = pid, .process_name = "p", .word_count = DEPTH, .kernel_words = DEPTH}};
    for (size_t i = 0; i < DEPTH; i++)
        stack.words[i] = 0x1010;
    stack_namer_add(namer, &stack.header, CHARGE_CPU, NULL, weight);
}

/* Offers that many distinct stacks of weight 1, and then the first again, of weight 10. */
static struct window_part *name_stacks(const char *target, uint32_t count) {
    CLEANUP(fclosep) FILE *listing = fopen("kallsyms", "we");
    fputs("1000 T recurse\n", listing);
    fflush(listing);
    CLEANUP(kernel_names_clear) struct kernel_names kernel = {0};
    assert_int_equal(kallsyms_load("kallsyms", &kernel.symbols), 0);
    CLEANUP(sd_event_unrefp) sd_event *loop = NULL;
    assert_true(sd_event_new(&loop) >= 0);
    struct name_sources sources = {NULL, &kernel, runtimes_new(loop, NULL, NULL, NULL, NULL)};
    struct target_config config = {
        .name = (char *)target, .processes = PROCESS_FRAME_PID, .threads = THREAD_FRAME_NONE};

    struct stack_namer *namer = stack_namer_new(&sources, &config);
    for (uint32_t pid = 1; pid <= count; pid++)
        add_deep_stack(namer, pid, 1);
    add_deep_stack(namer, 1, 10);
    struct window_part *part = stack_namer_finish(namer);
    runtimes_free(sources.runtimes);
    return part;
}

static double lost_of(const struct window_part *part) {
    const struct profile *profile = part->profiles[PROFILE_CPU];
    double lost = 0;
    for (size_t i = 0; i < profile_stack_count(profile); i++) {
        struct profile_stack stack = profile_stack(profile, i);
        if (text_equal(profile_frame_name(profile, stack.frames[0]), FRAME_LOST))
            lost += stack.weight;
    }
    return lost;
}

static void test_past_the_budget_only_new_stacks_are_lost(void **state UNUSED) {
    CLEANUP(window_part_freep) struct window_part *part = name_stacks("noisy", PROCESSES);
    const struct profile *profile = part->profiles[PROFILE_CPU];
    size_t kept = profile_stack_count(profile) - 1;
    size_t room = memory_share(MEMORY_STACKS) / 4;
    assert_in_range(memory_account_held(part->account), room - 1024, room + (16 << 10));
    assert_int_equal(lost_of(part), PROCESSES - kept);
    assert_int_equal(profile_stack(profile, 0).weight, 11);
    assert_int_equal(profile_total(profile), PROCESSES + 10);
}

static void test_a_quiet_target_keeps_its_stacks_beside_noisy_ones(void **state UNUSED) {
    CLEANUP(window_part_freep) struct window_part *first = name_stacks("first", PROCESSES);
    CLEANUP(window_part_freep) struct window_part *second = name_stacks("second", PROCESSES);
    CLEANUP(window_part_freep) struct window_part *quiet = name_stacks("quiet", 100);
    assert_true(lost_of(first) > 0 && lost_of(second) > lost_of(first));
    assert_int_equal(lost_of(quiet), 0);
}

static void test_copies_keep_their_totals_within_the_share(void **state UNUSED) {
    CLEANUP(memory_account_unrefp) struct memory_account *account = memory_account_of("noisy");
    struct window_part *parts[10] = {name_stacks("noisy", PROCESSES)};
    for (size_t i = 1; i < COUNT_OF(parts); i++) {
        parts[i] = window_part_new("noisy");
        window_part_merge(parts[i], parts[0]);
        assert_int_equal(profile_total(parts[i]->profiles[PROFILE_CPU]), PROCESSES + 10);
    }
    assert_true(lost_of(parts[1]) < lost_of(parts[0]) + 10);
    assert_int_equal(lost_of(parts[9]), PROCESSES + 10);
    assert_true(memory_account_held(account) < memory_share(MEMORY_STACKS));
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        window_part_free(parts[i]);
    assert_int_equal(memory_account_held(account), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(test_past_the_budget_only_new_stacks_are_lost),
        scratch_test(test_a_quiet_target_keeps_its_stacks_beside_noisy_ones),
        scratch_test(test_copies_keep_their_totals_within_the_share),
    };
    memory_budget_set(MEMORY_BUDGET_LEAST, TARGETS);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
