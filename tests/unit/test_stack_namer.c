#include "naming/stack_namer.h"
#include "profile/frame.h"
#include "scratch.h"

enum {
    DEPTH = 500,
    PROCESSES = WINDOW_PART_MAX_PROFILE_BYTES / (DEPTH * sizeof(uint32_t)) + 1000,
};

static void add_deep_stack(struct stack_namer *namer, uint32_t pid, uint64_t weight) {
    struct stack stack = {
        {.pid = pid, .process_name = "p", .word_count = DEPTH, .kernel_words = DEPTH}};
    for (size_t i = 0; i < DEPTH; i++)
        stack.words[i] = 0x1010;
    stack_namer_add(namer, &stack.header, CHARGE_CPU, weight);
}

static void test_past_the_budget_only_new_stacks_are_lost(void **state UNUSED) {
    CLEANUP(fclosep) FILE *listing = fopen("kallsyms", "we");
    fputs("1000 T recurse\n", listing);
    fflush(listing);
    CLEANUP(kernel_names_clear) struct kernel_names kernel = {0};
    assert_int_equal(kallsyms_load("kallsyms", &kernel.symbols), 0);
    CLEANUP(sd_event_unrefp) sd_event *loop = NULL;
    assert_true(sd_event_new(&loop) >= 0);
    struct name_sources sources = {NULL, &kernel, runtimes_new(loop, NULL, NULL, NULL, NULL)};
    struct target_config config = {.processes = PROCESS_FRAME_PID, .threads = THREAD_FRAME_NONE};

    struct stack_namer *namer = stack_namer_new(&sources, &config);
    for (uint32_t pid = 1; pid <= PROCESSES; pid++)
        add_deep_stack(namer, pid, 1);
    add_deep_stack(namer, 1, 10);
    CLEANUP(window_part_freep) struct window_part *part = stack_namer_finish(namer);
    runtimes_free(sources.runtimes);

    const struct profile *profile = part->profiles[PROFILE_CPU];
    size_t kept = profile_stack_count(profile) - 1;
    struct profile_stack lost = profile_stack(profile, kept);
    assert_in_range(profile_bytes(profile), WINDOW_PART_MAX_PROFILE_BYTES,
                    WINDOW_PART_MAX_PROFILE_BYTES + (64 << 10));
    assert_string_equal(profile_frame_name(profile, lost.frames[0]), FRAME_LOST);
    assert_int_equal(lost.weight, PROCESSES - kept);
    assert_int_equal(profile_stack(profile, 0).weight, 11);
    assert_int_equal(profile_total(profile), PROCESSES + 10);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(test_past_the_budget_only_new_stacks_are_lost),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
