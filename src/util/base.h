/* The few macros that every file uses. */
#pragma once

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define UNUSED __attribute__((unused))
#define PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

enum exit_code {
    EXIT_USAGE = 2,
    EXIT_BAD_CONFIG = 78,
};

/* Runs `function` on the variable's address when it goes out of scope. */
#define CLEANUP(function) __attribute__((cleanup(function)))

/* Given `destructor(type *)`, defines destructorp for CLEANUP. */
#define DEFINE_CLEANUP(type, destructor)                                                           \
    static inline void destructor##p(type **object) { /* NOLINT(bugprone-macro-parentheses) */     \
        if (*object)                                                                               \
            destructor(*object);                                                                   \
    }

/* Moves a pointer or a descriptor out of a variable that would be cleaned up. */
#define TAKE(pointer)                                                                              \
    ({                                                                                             \
        __typeof__(pointer) taken_ = (pointer);                                                    \
        (pointer) = NULL;                                                                          \
        taken_;                                                                                    \
    })

static inline int take_fd(int *fd) {
    int taken = *fd;
    *fd = -1;
    return taken;
}

static inline void freep(void *pointer) {
    free(*(void **)pointer);
}

static inline void closep(int *fd) {
    if (*fd >= 0)
        close(take_fd(fd));
}

DEFINE_CLEANUP(FILE, fclose)
DEFINE_CLEANUP(DIR, closedir)

/* -errno, in a form that compilers know to be negative. */
static inline int negative_errno(void) {
    return errno > 0 ? -errno : -EIO;
}
