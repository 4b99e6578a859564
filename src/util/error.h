/* The cause of a failure in words, for functions whose errno alone would not name it. */
#pragma once

#include "util/base.h"

struct error {
    char text[1024];
};

/* Fills in `error`, which may be NULL. */
void error_format(struct error *error, const char *format, ...) PRINTF(2, 3);

/* The same, as an expression whose value is `code`, a negative errno. */
#define error_set(error, code, ...)                                                                \
    ({                                                                                             \
        int code_ = (code);                                                                        \
        error_format(error, __VA_ARGS__);                                                          \
        code_;                                                                                     \
    })
