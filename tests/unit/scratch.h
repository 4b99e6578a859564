/* For unit tests: a fresh working directory, files in it, captured stderr and seeded chance. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <fcntl.h>
#include <ftw.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "util/alloc.h"
#include "util/file.h"
#include "util/text.h"

#define assert_contains(text, part)                                                                \
    do {                                                                                           \
        if (!strstr(text, part))                                                                   \
            fail_msg("'%s' lacks '%s'", text, part);                                               \
    } while (0)

#define scratch_test(test) cmocka_unit_test_setup_teardown(test, scratch_enter, scratch_leave)

static inline int scratch_remove_entry(const char *path, const struct stat *status UNUSED,
                                       int type UNUSED, struct FTW *walk UNUSED) {
    return remove(path);
}

static inline int scratch_remove(const char *path) {
    return nftw(path, scratch_remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

static inline int scratch_enter(void **state) {
    char *path = xasprintf("%s/stackd-test-XXXXXX", getenv("TMPDIR") ?: "/tmp");
    *state = path;
    return mkdtemp(path) ? chdir(path) : -1;
}

static inline int scratch_leave(void **state) {
    CLEANUP(freep) char *path = *state;
    return chdir("/") ?: scratch_remove(path);
}

static inline void scratch_write_bytes(const char *path, const void *bytes, size_t size) {
    /* Truncating a file instead would make ext4 flush it. */
    unlink(path);
    CLEANUP(closep) int fd = open(path, O_WRONLY | O_CREAT | O_EXCL, 0600);
    assert_int_equal(file_write_all(fd, bytes, size), 0);
}

static inline void scratch_write(const char *path, const char *text) {
    scratch_write_bytes(path, text, strlen(text));
}

static inline void assert_file_holds(const char *path, const char *expected) {
    CLEANUP(freep) char *text = NULL;
    assert_int_equal(file_read_at(AT_FDCWD, path, SIZE_MAX, &text, NULL), 0);
    assert_string_equal(text, expected);
}

/* Sends stderr to memory. Returns what capture_end needs. */
static inline int capture_begin(void) {
    int saved = dup(STDERR_FILENO);
    CLEANUP(closep) int memory = memfd_create("stderr", 0);
    dup2(memory, STDERR_FILENO);
    return saved;
}

/* Restores stderr, and returns what was written to it. */
static inline char *capture_end(int saved) {
    char *text = NULL;
    lseek(STDERR_FILENO, 0, SEEK_SET);
    file_read_fd(STDERR_FILENO, SIZE_MAX, &text, NULL);
    dup2(saved, STDERR_FILENO);
    close(saved);
    return text ?: xstrdup("");
}

static inline size_t count_occurrences(const char *text, const char *part) {
    size_t count = 0;
    for (; (text = strstr(text, part)); text++)
        count++;
    return count;
}

/* The same sequence in every run. */
static inline size_t random_below(size_t limit) {
    static unsigned short seed[3] = {1, 2, 3};
    return (size_t)nrand48(seed) % limit;
}

#define RANDOM_ITEM(array) ((array)[random_below(COUNT_OF(array))])
