#include "naming/waker_stacks.h"
#include "scratch.h"

enum {
    KEY = 0x1234,
    ROOM = 1 << 20,
    FUNCTION_SIZE = 0x100,
};

static const char *const functions[] = {
    "bpf_trace_run1",  "try_to_wake_up",  "hrtimer_wakeup",   "sysvec_apic_timer_interrupt",
    "handle_softirqs", "process_backlog", "__dev_queue_xmit", "do_syscall_64",
    "napi_poll",       "exc_page_fault",  "run_ksoftirqd",    "_etext",
};

static struct kernel_names load_names(void) {
    CLEANUP(fclosep) FILE *listing = fopen("kallsyms", "we");
    for (size_t i = 0; i < COUNT_OF(functions); i++)
        fprintf(listing, "%zx T %s\n", (i + 1) * FUNCTION_SIZE, functions[i]);
    fflush(listing);
    struct kernel_names names = {0};
    assert_int_equal(kallsyms_load("kallsyms", &names.symbols), 0);
    return names;
}

/* `frames` are innermost first, and a name that is not above stays unknown. One user frame follows.
 */
static void add_waker(struct raw_sums *raw, uint64_t key, const char *frames) {
    struct stack stack = {{.process_name = "task"}};
    CLEANUP(freep) char *copy = xstrdup(frames);
    for (char *rest = copy, *name; (name = strsep(&rest, " ")); stack.header.kernel_words++) {
        stack.words[stack.header.kernel_words] = 2;
        for (size_t i = 0; i < COUNT_OF(functions); i++)
            if (text_equal(name, functions[i]))
                stack.words[stack.header.kernel_words] = (i + 1) * FUNCTION_SIZE + 2;
    }
    stack.header.word_count = stack.header.kernel_words + 1;
    size_t at = raw_sums_store(raw, &stack.header, stack.words);
    VECTOR_PUSH(&raw->sums,
                (struct sum){.charge = CHARGE_WAKER, .stack_at = at, .stack_hash = key});
}

/* Drains one wait, and the stack of its waker unless `frames` is NULL. Describes what was found. */
static const char *drain(struct waker_stacks *wakers, uint64_t key, const char *frames,
                         size_t room) {
    static char found[64];
    CLEANUP(kernel_names_clear) struct kernel_names names = load_names();
    CLEANUP(raw_sums_clear) struct raw_sums raw = {0};
    VECTOR_PUSH(&raw.sums, (struct sum){.charge = CHARGE_SLEEP, .weight = 1, .waker = key});
    if (frames)
        add_waker(&raw, key, frames);
    waker_stacks_join(wakers, &raw, &names, room);

    const struct sum *wait = &raw.sums.items[0];
    if (wait->waker < WAKER_FIRST_STACK)
        return wait->waker == WAKER_LOST ? "lost" : "unknown";
    const struct stack_header *stack = raw_sums_stack(&raw, wait->waker_at);
    snprintf(found, sizeof(found), "%s%s %u", stack->flags & STACK_OF_INTERRUPT ? "interrupt" : "",
             stack->process_name, stack->word_count);
    return found;
}

static void test_only_a_task_that_did_the_waking_is_blamed(void **state UNUSED) {
    static const char *const cases[][2] = {
        {"try_to_wake_up do_syscall_64", "task 3"},
        {"try_to_wake_up exc_page_fault", "task 3"},
        {"try_to_wake_up hrtimer_wakeup sysvec_apic_timer_interrupt do_syscall_64", "interrupt 3"},
        {"try_to_wake_up napi_poll handle_softirqs do_syscall_64", "interrupt 3"},
        {"try_to_wake_up process_backlog handle_softirqs run_ksoftirqd", "interrupt 3"},
        {"try_to_wake_up process_backlog handle_softirqs __dev_queue_xmit do_syscall_64", "task 6"},
        {"try_to_wake_up napi_poll handle_softirqs __dev_queue_xmit do_syscall_64", "interrupt 3"},
        {"process_backlog handle_softirqs sysvec_apic_timer_interrupt __dev_queue_xmit",
         "interrupt 3"},
        {"process_backlog handle_softirqs __dev_queue_xmit napi_poll handle_softirqs",
         "interrupt 5"},
        {"bpf_trace_run1", "unknown"},
        {"nameless nameless", "unknown"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        CLEANUP(waker_stacks_clear) struct waker_stacks wakers = {0};
        assert_string_equal(drain(&wakers, KEY, cases[i][0], ROOM), cases[i][1]);
    }
}

static void test_a_wait_finds_a_waker_from_an_earlier_drain(void **state UNUSED) {
    CLEANUP(waker_stacks_clear) struct waker_stacks wakers = {0};
    drain(&wakers, KEY, "try_to_wake_up do_syscall_64", ROOM);
    for (uint64_t other = 1; other < 10; other++)
        drain(&wakers, KEY + other, "try_to_wake_up", ROOM);
    assert_string_equal(drain(&wakers, KEY, NULL, ROOM), "task 3");
    assert_string_equal(drain(&wakers, KEY - 1, NULL, ROOM), "lost");
}

static void test_with_no_room_only_the_last_drain_is_kept(void **state UNUSED) {
    CLEANUP(waker_stacks_clear) struct waker_stacks wakers = {0};
    drain(&wakers, KEY, "try_to_wake_up do_syscall_64", 0);
    assert_string_equal(drain(&wakers, KEY, NULL, 0), "task 3");
    assert_string_equal(drain(&wakers, KEY, NULL, 0), "lost");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(test_only_a_task_that_did_the_waking_is_blamed),
        scratch_test(test_a_wait_finds_a_waker_from_an_earlier_drain),
        scratch_test(test_with_no_room_only_the_last_drain_is_kept),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
