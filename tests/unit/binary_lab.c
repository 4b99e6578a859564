#include "binary_lab.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>

#include "symbols/elf_file.h"
#include "util/alloc.h"
#include "util/clock.h"
#include "util/file.h"

#define PATIENCE (120 * USEC_PER_SEC)

#ifndef SAMPLES /* the build gives the absolute path */
#define SAMPLES "tests/unit/samples"
#endif

int lab_enter(void **state) {
    const char *parent = getenv("TMPDIR");
    char *dir = *state = xasprintf("%s/stackd-test-XXXXXX", parent ? parent : "/tmp");
    return mkdtemp(dir) && chdir(dir) == 0 ? setenv("SAMPLES", SAMPLES, true) : -1;
}

int lab_leave(void **state) {
    unsetenv("STACKD_FAILPOINTS");
    assert_int_equal(chdir("/"), 0);
    shell("rm -rf '%s'", (char *)*state);
    free(*state);
    return 0;
}

void shell(const char *format, ...) {
    char command[4096] = "set -e; ";
    size_t used = strlen(command);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(command + used, sizeof(command) - used, format, arguments);
    va_end(arguments);
    if (system(command) != 0) /* NOLINT(cert-env33-c) */
        fail_msg("failed: %s", command);
}

void build_marked(const char *output, const char *flags) {
    shell("gcc -O1 -fno-toplevel-reorder \"$SAMPLES/marked.c\" -o %s %s", output, flags);
}

uint64_t mark(const char *path, unsigned number) {
    CLEANUP(freep) char *bytes = NULL;
    size_t size = 0;
    assert_int_equal(file_read_at(AT_FDCWD, path, SIZE_MAX, &bytes, &size), 0);
    uint64_t constant = UINT64_C(0x4b52414d5f534e00) + number;
    const char *found = memmem(bytes, size, &constant, sizeof(constant));
    assert_non_null(found);
    return (uint64_t)(found - bytes);
}

struct text_section text_section_of(const char *path) {
    CLEANUP(elf_file_freep) struct elf_file *file = NULL;
    GElf_Shdr header;
    assert_int_equal(elf_file_open(open(path, O_RDONLY | O_CLOEXEC), &file), 0);
    assert_non_null(elf_file_section(file, ".text", &header));
    return (struct text_section){header.sh_addr, header.sh_offset, header.sh_size};
}

struct rig rig_new(const char *cache_dir) {
    struct rig rig;
    assert_true(sd_event_new(&rig.loop) >= 0);
    assert_int_equal(pool_new(rig.loop, &rig.pool), 0);
    assert_int_equal(indexer_new(rig.loop, rig.pool, cache_dir, &rig.indexer), 0);
    return rig;
}

void rig_clear(struct rig *rig) {
    pool_free(rig->pool);
    indexer_free(rig->indexer);
    sd_event_unref(rig->loop);
}

void run_until(sd_event *loop, const bool *done) {
    while (!*done)
        assert_true(sd_event_run(loop, PATIENCE) > 0);
}

void outcome_clear(struct outcome *outcome) {
    binary_index_free(outcome->index);
}

struct index_request request_for(const char *root, const char *path) {
    static char absolute[PATH_MAX];
    CLEANUP(freep) char *outside = xasprintf("%s%s", root ? root : "", path);
    struct index_request request = {.fd = open(outside, O_RDONLY | O_CLOEXEC),
                                    .root_fd = open(root ? root : "/", O_PATH | O_CLOEXEC),
                                    .path = root ? path : realpath(path, absolute),
                                    .owner = getuid(),
                                    .inlines = true};
    assert_true(request.fd >= 0);
    return request;
}

static void on_ready(void *data, struct binary_index *index, bool more, const char *failure) {
    struct outcome *outcome = data;
    assert_false(outcome->done);
    outcome->calls++;
    outcome->done = !more;
    snprintf(outcome->failure, sizeof(outcome->failure), "%s", failure ? failure : "");
    if (index) {
        binary_index_free(outcome->index);
        outcome->index = index;
    }
}

void rig_submit(struct rig *rig, struct index_request request, struct outcome *outcome) {
    *outcome = (struct outcome){0};
    indexer_submit(rig->indexer, &request, on_ready, outcome);
    assert_int_equal(outcome->calls, 0);
}

struct outcome index_request(struct index_request request, const char *cache_dir) {
    CLEANUP(rig_clear) struct rig rig = rig_new(cache_dir);
    struct outcome outcome;
    rig_submit(&rig, request, &outcome);
    run_until(rig.loop, &outcome.done);
    return outcome;
}

struct outcome index_file(const char *path) {
    struct outcome outcome = index_request(request_for(NULL, path), NULL);
    assert_string_equal(outcome.failure, "");
    assert_non_null(outcome.index);
    return outcome;
}

const char *frames_at(const struct outcome *outcome, uint64_t file_offset) {
    static char text[(BINARY_MAX_INLINED + 1) * BINARY_NAME_SIZE];
    struct binary_location location;
    assert_non_null(outcome->index);
    binary_index_locate(outcome->index, file_offset, true, &location);
    char *end = stpcpy(text, location.function ? location.function : "?");
    for (size_t i = 0; i < location.inlined_count; i++)
        end = stpcpy(stpcpy(end, ";"), location.inlined[i]);
    return text;
}
