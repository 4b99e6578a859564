#include <math.h>
#include <regex.h>

#include "profile/frame.h"
#include "profile/interner.h"
#include "sample_window.h"

#define PROFILE CLEANUP(profile_freep) struct profile

static const char *stored_name(struct profile *profile, const char *name, size_t length) {
    return profile_frame_name(profile, profile_frame(profile, name, length));
}

static void names_follow_the_documented_rules(void **state UNUSED) {
    static const char *const examples[][2] = {
        {"Ljava/util/Map;get", "Ljava/util/Map:get"},
        {"tab\tand\nnewline\xff", "tab?and?newline?"},
        {"worker 12", "worker_12"},
        {"version 1.5", "version_1.5"},
        {"worker 12 idle", "worker 12 idle"},
        {"operator new", "operator new"},
        {"12", "12"},
        {"", FRAME_UNKNOWN},
    };
    PROFILE *profile = profile_new();
    for (size_t i = 0; i < COUNT_OF(examples); i++)
        assert_string_equal(stored_name(profile, examples[i][0], strlen(examples[i][0])),
                            examples[i][1]);
    assert_int_equal(profile_frame(profile, "a;b", 3), profile_frame(profile, "a:b", 3));
}

static void any_bytes_become_a_safe_and_stable_name(void **state UNUSED) {
    static const char alphabet[] = "a1. ;\n\xc3\xa9\xe2\x80"; /* and its NUL */
    CLEANUP(regfree) regex_t unsafe;
    assert_int_equal(regcomp(&unsafe, "[;\n]| [0-9]+(\\.[0-9]*)?$", REG_EXTENDED | REG_NOSUB), 0);
    PROFILE *profile = profile_new();
    for (int round = 0; round < 20000; round++) {
        char bytes[6];
        size_t length = 1 + random_below(sizeof(bytes));
        for (size_t i = 0; i < length; i++)
            bytes[i] = RANDOM_ITEM(alphabet);
        CLEANUP(freep) char *name = xstrdup(stored_name(profile, bytes, length));
        assert_int_equal(strlen(name), length);
        assert_int_equal(regexec(&unsafe, name, 0, NULL, 0), REG_NOMATCH);
        json_auto_t *valid_utf8 = json_string(name);
        assert_non_null(valid_utf8);
        assert_string_equal(stored_name(profile, name, length), name);
    }
}

/* Enough strings that some share a 32-bit hash. */
static void the_interner_keeps_every_string_apart(void **state UNUSED) {
    CLEANUP(interner_clear) struct interner interner = {0};
    for (int pass = 0; pass < 2; pass++)
        for (uint32_t i = 0; i < 200000; i++)
            assert_int_equal(interner_add(&interner, &i, sizeof(i)), i);
    size_t size;
    assert_int_equal(*(const uint32_t *)interner_get(&interner, 4321, &size), 4321);
    assert_int_equal(size, sizeof(uint32_t));
}

/* Each stack spells a number in base 4, and weighs that number each time it is added. */
static struct profile *random_profile(double model[64], double scale) {
    struct profile *profile = profile_new();
    for (int i = 0; i < 200; i++) {
        size_t number = random_below(64);
        CLEANUP(freep)
        char *stack = xasprintf("%zu;%zu;%zu", number / 16, number / 4 % 4, number % 4);
        add_stack(profile, stack, (double)number);
        model[number] += (double)number * scale;
    }
    return profile;
}

static void merging_matches_stacks_by_name(void **state UNUSED) {
    for (int round = 0; round < 20; round++) {
        double model[64] = {0};
        PROFILE *profile = random_profile(model, 1);
        PROFILE *other = random_profile(model, -0.5);
        profile_merge(profile, other, -0.5);
        for (size_t i = 0; i < profile_stack_count(profile); i++) {
            struct profile_stack stack = profile_stack(profile, i);
            int number = 0;
            for (size_t level = 0; level < stack.depth; level++)
                number = number * 4 + *profile_frame_name(profile, stack.frames[level]) - '0';
            model[number] -= stack.weight;
        }
        for (size_t i = 0; i < COUNT_OF(model); i++)
            assert_true(model[i] == 0);
    }
}

static void rounding_keeps_the_total_and_each_share(void **state UNUSED) {
    double model[64] = {0};
    PROFILE *exact = random_profile(model, 1);
    for (int unit = 1; unit < 2000; unit = unit * 3 + 1) {
        PROFILE *rounded = profile_new();
        profile_merge(rounded, exact, 1);
        profile_round(rounded, unit);
        assert_true(fabs(profile_total(rounded) - profile_total(exact) / unit) < 0.501);
        for (size_t i = 0; i < profile_stack_count(rounded); i++) {
            double weight = profile_stack(rounded, i).weight;
            assert_true(weight >= 0 && weight == round(weight));
            assert_true(fabs(weight - profile_stack(exact, i).weight / unit) <= 1);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_follow_the_documented_rules),
        cmocka_unit_test(any_bytes_become_a_safe_and_stable_name),
        cmocka_unit_test(the_interner_keeps_every_string_apart),
        cmocka_unit_test(merging_matches_stacks_by_name),
        cmocka_unit_test(rounding_keeps_the_total_and_each_share),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
