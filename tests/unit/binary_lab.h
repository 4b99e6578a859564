/* For tests that build binaries with the real tools and index them with real workers. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "binary/indexer.h"

/* Runs the test in an empty directory of its own. Commands find the samples in $SAMPLES. */
#define LAB_TEST(test) cmocka_unit_test_setup_teardown(test, lab_enter, lab_leave)
int lab_enter(void **state);
int lab_leave(void **state);

void shell(const char *format, ...) PRINTF(1, 2);
/* Builds samples/marked.c. */
void build_marked(const char *output, const char *flags);

/* The file offset of a sample's MARK. */
uint64_t mark(const char *path, unsigned number);
/* The same for an address in .text, and that section's extent. */
struct text_section {
    uint64_t address;
    uint64_t file_offset;
    uint64_t size;
};
struct text_section text_section_of(const char *path);

struct rig {
    sd_event *loop;
    struct pool *pool;
    struct indexer *indexer;
};

struct rig rig_new(const char *cache_dir);
void rig_clear(struct rig *rig);
/* Fails the test if `*done` does not come true. */
void run_until(sd_event *loop, const bool *done);

struct outcome {
    struct binary_index *index; /* the last one */
    unsigned calls;
    bool done;
    char failure[256];
};

void outcome_clear(struct outcome *outcome);
#define OUTCOME CLEANUP(outcome_clear) struct outcome

/* `path` is inside `root`, which may be NULL. */
struct index_request request_for(const char *root, const char *path);
void rig_submit(struct rig *rig, struct index_request request, struct outcome *outcome);
struct outcome index_request(struct index_request request, const char *cache_dir);
/* Fails the test unless indexing succeeds. */
struct outcome index_file(const char *path);

/* "function;inlined;inlined", with "?" for a function without a name. Valid until the next call. */
const char *frames_at(const struct outcome *outcome, uint64_t file_offset);
