#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "source/thread_name.h"
#include "util/base.h"

static void test_groups(void **state UNUSED) {
    static const char *const cases[][2] = {
        {"worker-12", "worker-*"},
        {"worker12", "worker*"},
        {"Worker_3", "Worker_*"},
        {"pool-2-thread-7", "pool-*-thread-*"},
        {"Window Aggregate (3/8)#0", "Window Aggregate (*/*)#*"},
        {"name/1234", "name"},
        {"io-3/1234", "io-*"},
        {"shard4-flush", "shard*-flush"},
        {"t1", "t*"},
        {"C2 CompilerThread0", "C2 CompilerThread*"},
        {"log4j-async", "log4j-async"},
        {"main", "main"},
        {"/12", "/*"},
        {"", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        CLEANUP(freep) char *group = thread_name_group(cases[i][0]);
        assert_string_equal(group, cases[i][1]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_groups)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
