/* The real step over real tables, checked at every instruction that a program runs. */
#include <sched.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "replay/replay.h"
#include "unwind/stepper.h"
#include "unwind/x86_64/instruction.h"

#define EVERYDAY "library", "signals", "vfork", "thread", "realignment"

struct scenario {
    const char *name;
    char *argv[8]; /* a program in tests/programs, and its scenes */
    size_t min_steps;
    unsigned flags;
    /* How many instructions in the middle of a switch of stacks may have no way back. */
    size_t max_truncated;
    /* The same for a build without Zydis, which may cost frames but never makes one wrong. It is
     * set only where nearly all code has unwind data. */
    size_t max_truncated_without_zydis;
};

static struct scenario scenarios[] = {
    {"glibc, bound lazily", {"scenes", EVERYDAY}, 5000, .max_truncated_without_zydis = 30},
    {"glibc, static, from the first instruction", {"scenes-static"}, 1000, STEP_FROM_START},
    {"musl", {"scenes-musl", EVERYDAY}, 3000},
    {"musl, static and stripped", {"scenes-musl-static", EVERYDAY}, 3000},
    {"musl, static, from the first instruction", {"scenes-musl-static"}, 300, STEP_FROM_START},
    {"lld, stripped, with no unwind data", {"scenes-bare", "realignment", "signals"}, 500},
    {"longjmp", {"scenes", "longjmp"}, 50, .max_truncated = 12, .max_truncated_without_zydis = 30},
    {"makecontext", {"scenes", "context"}, 200, .max_truncated = 40},
    {"Boost.Context", {"scenes", "fiber"}, 50},
    {"GMP", {"scenes", "gmp"}, 5000},
    {"OpenSSL", {"scenes", "rsa", "ciphers", "curve"}, 10000},
    {"Go with cgo, stripped", {"scenes-go"}, 5000, STEP_MAIN_ONLY},
};

static void test_scenario(void **state) {
    struct scenario scenario = *(struct scenario *)*state;
    char path[100];
    snprintf(path, sizeof(path), "tests/programs/%s", scenario.argv[0]);
    if (access(path, X_OK) < 0) {
        print_message("%s was not built, because its toolchain is not installed\n", path);
        skip();
    }
    scenario.argv[0] = path;

    if (!instruction_has_decoder) {
        scenario.flags |= STEP_MAY_TRUNCATE;
        scenario.max_truncated = scenario.max_truncated_without_zydis ?: SIZE_MAX;
    }

    struct stepper_counts counts = stepper_run(scenario.argv, scenario.flags);
    assert_in_range(counts.steps, scenario.min_steps, SIZE_MAX);
    assert_int_equal(counts.wrong, 0);
    assert_in_range(counts.truncated, 0, scenario.max_truncated);
}

/* A tracer and its child take turns, which is much faster on one CPU. */
static void stay_on_this_cpu(void) {
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(sched_getcpu(), &cpus);
    sched_setaffinity(0, sizeof(cpus), &cpus);
}

int main(void) {
    stay_on_this_cpu();
    struct CMUnitTest tests[COUNT_OF(scenarios)];
    for (size_t i = 0; i < COUNT_OF(scenarios); i++) {
        tests[i] = (struct CMUnitTest){
            .name = scenarios[i].name, .test_func = test_scenario, .initial_state = &scenarios[i]};
    }
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    replay_forget_binaries();
    return failed;
}
