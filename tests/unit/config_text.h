/* Loads configurations from text, in a scratch directory. */
#pragma once

#include <limits.h>

#include "config/config.h"
#include "scratch.h"

#define config_test(test) cmocka_unit_test_setup_teardown(test, config_test_enter, scratch_leave)

/* Links "source" to the source tree, which make names in $srcdir. */
static inline int config_test_enter(void **state) {
    static char tree[PATH_MAX];
    if (!*tree && !realpath(getenv("srcdir") ?: "..", tree))
        return -1;
    return scratch_enter(state) ?: symlink(tree, "source");
}

static inline struct config *load_file(const char *path) {
    struct config *config = NULL;
    struct error error;
    if (config_load(path, &config, &error) < 0)
        fail_msg("%s", error.text);
    return config;
}

static inline struct config *load_text(const char *text) {
    scratch_write("a.conf", text);
    return load_file("a.conf");
}

static inline void assert_load_fails(const char *path, const char *place, const char *cause) {
    struct config *config = NULL;
    struct error error;
    if (config_load(path, &config, &error) >= 0)
        fail_msg("expected '%s'", cause);
    assert_null(config);
    assert_contains(error.text, cause);
    if (!text_after(error.text, place))
        fail_msg("'%s' is not at %s", error.text, place);
}

/* `expected` has a '|' after each item. */
static inline void assert_list(const string_list *list, const char *expected) {
    struct error joined = {""};
    VECTOR_FOREACH (item, list)
        error_format(&joined, "%s%s|", joined.text, *item);
    assert_string_equal(joined.text, expected);
}
