/* Compressing old windows for space: what it keeps, how much it does at once, and who reads. */
#include <zlib.h>

#include "sample_window.h"
#include "source/query.h"
#include "store/retention.h"
#include "store/write_pass.h"

#define ARCHIVE CLEANUP(archive_freep) struct archive
#define PLAIN(time)                                                                                \
    "19700101T00" time ".cpu.folded 19700101T00" time ".json 19700101T00" time ".offcpu.folded "
#define GZIPPED(time)                                                                              \
    "19700101T00" time ".cpu.folded.gz 19700101T00" time ".json 19700101T00" time                  \
    ".offcpu.folded.gz "
#define FIRST "a/19700101T000000Z"

enum {
    SMALL = 200,  /* stacks, in a file of 50 kB */
    LARGE = 10000 /* in a file of three pieces */
};

static const struct compress_allowance unlimited = {.bytes = UINT64_MAX};
static const struct compress_allowance one_step = {.bytes = 1};

static struct archive *open_archive(void) {
    static const struct policy policy = {
        .path = ".",
        .group = (gid_t)-1,
        .max_disk = UINT64_MAX,
        .default_retention = CONFIG_FOREVER,
        .target_count = 1,
        .targets = {{.name = "a",
                     .interval = 60 * USEC_PER_SEC,
                     .retention = CONFIG_FOREVER,
                     .active_share = 1}},
    };
    struct archive *archive = archive_new(&policy);
    assert_int_equal(archive_open(archive, NULL), 0);
    archive_refresh(archive);
    return archive;
}

static struct window *busy_window(uint64_t second, int stacks) {
    struct window *window = sample_window("a", second);
    window->profiles[PROFILE_OFFCPU] = profile_new();
    for (int i = 0; i < stacks; i++) {
        CLEANUP(freep) char *stack = xasprintf("p;t;f%0240d;[sleep]", i);
        add_stack(window->profiles[PROFILE_OFFCPU], stack, 1);
    }
    return window;
}

static void store_window(struct archive *archive, uint64_t second, int stacks) {
    CLEANUP(window_freep) struct window *window = busy_window(second, stacks);
    assert_int_equal(archive_write(archive, window, false, NULL), 0);
}

static size_t compress_down_to(struct archive *archive, uint64_t budget) {
    struct compress_report report = {0};
    assert_int_equal(compress_oldest(archive, budget, unlimited, &report), COMPRESS_DONE);
    assert_int_equal(report.result, 0);
    return report.compressed;
}

static void the_oldest_are_compressed_until_all_fit(void **state UNUSED) {
    ARCHIVE *archive = open_archive();
    store_window(archive, 60, SMALL);
    store_window(archive, 120, SMALL);
    assert_int_equal(compress_down_to(archive, retention_used(archive)), 0);
    assert_int_equal(compress_down_to(archive, retention_used(archive) - 1), 1);
    assert_folder_holds("a", GZIPPED("0100Z") PLAIN("0200Z"));

    store_window(archive, 0, SMALL); /* after the clock was set back */
    assert_int_equal(compress_down_to(archive, retention_used(archive) - 1), 1);
    assert_folder_holds("a", GZIPPED("0000Z") GZIPPED("0100Z") PLAIN("0200Z"));

    uint64_t counted = retention_used(archive);
    archive->scan_all = true;
    archive_refresh(archive);
    assert_int_equal(retention_used(archive), counted);
    assert_int_equal(compress_down_to(archive, 0), 1);
}

static void what_cannot_shrink_stays_plain(void **state UNUSED) {
    ARCHIVE *archive = open_archive();
    store_window(archive, 0, 1);
    store_window(archive, 60, SMALL);
    char noise[1 << 14];
    for (size_t i = 0; i < sizeof(noise); i++)
        noise[i] = (char)random_below(256);
    scratch_write_bytes("a/19700101T000100Z.offcpu.folded", noise, sizeof(noise));
    assert_int_equal(compress_down_to(archive, 0), 0);
    assert_folder_holds("a", PLAIN("0000Z") PLAIN("0100Z"));
}

static void a_damaged_window_is_reported_and_stops_no_other(void **state UNUSED) {
    ARCHIVE *archive = open_archive();
    store_window(archive, 0, SMALL);
    store_window(archive, 60, SMALL);
    scratch_write(FIRST ".json", "{");
    struct compress_report report = {0};
    assert_int_equal(compress_oldest(archive, 0, unlimited, &report), COMPRESS_DONE);
    assert_contains(report.error.text, FIRST ": its metadata is damaged");
    assert_folder_holds("a", PLAIN("0000Z") GZIPPED("0100Z"));
}

static void owner_mode_time_and_metadata_stay(void **state UNUSED) {
    ARCHIVE *archive = open_archive();
    CLEANUP(window_freep) struct window *window = busy_window(0, SMALL);
    json_object_set_new(window->details, "unheard of", json_pack("[fIs]", 0.1, INT64_MAX, "é"));
    assert_int_equal(archive_write(archive, window, false, NULL), 0);
    json_auto_t *metadata = json_load_file(FIRST ".json", 0, NULL);
    static const char *const paths[][2] = {{FIRST ".json", FIRST ".json"},
                                           {FIRST ".cpu.folded", FIRST ".cpu.folded.gz"}};
    bool is_root = true;
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        is_root &= chown(paths[i][0], 4241, 4242) == 0;
        chmod(paths[i][0], 0604);
        utimensat(AT_FDCWD, paths[i][0], (struct timespec[]){{1000}, {1000}}, 0);
    }

    assert_int_equal(compress_down_to(archive, 0), 1);
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        struct stat status;
        assert_int_equal(stat(paths[i][1], &status), 0);
        assert_int_equal(status.st_mode & ALLPERMS, 0604);
        assert_int_equal(status.st_mtime, 1000);
        assert_int_equal(status.st_uid == 4241 && status.st_gid == 4242, is_root);
    }
    json_auto_t *after = json_load_file(FIRST ".json", 0, NULL);
    json_object_set_new(json_object_get(json_object_get(metadata, "profiles"), "cpu"), "file",
                        json_string("19700101T000000Z.cpu.folded.gz"));
    json_object_set_new(json_object_get(json_object_get(metadata, "profiles"), "offcpu"), "file",
                        json_string("19700101T000000Z.offcpu.folded.gz"));
    assert_true(json_equal(after, metadata));
}

static void a_large_window_takes_many_steps_and_zlib_reads_it(void **state UNUSED) {
    ARCHIVE *archive = open_archive();
    store_window(archive, 0, LARGE);
    CLEANUP(freep) char *plain = NULL;
    assert_int_equal(file_read_at(AT_FDCWD, FIRST ".offcpu.folded", SIZE_MAX, &plain, NULL), 0);
    struct compress_report report = {0};
    int pauses = 0;
    for (; compress_oldest(archive, 0, one_step, &report) == COMPRESS_PAUSED; pauses++)
        archive_refresh(archive);
    assert_int_equal(pauses, 3);
    assert_folder_holds("a", GZIPPED("0000Z"));

    CLEANUP(freep) char *inflated = xcalloc(strlen(plain) + 2, 1);
    gzFile file = gzopen(FIRST ".offcpu.folded.gz", "rb");
    assert_int_equal(gzread(file, inflated, (unsigned)strlen(plain) + 1), strlen(plain));
    assert_int_equal(gzclose(file), Z_OK);
    assert_true(text_equal(inflated, plain));
}

static void a_window_that_goes_meanwhile_does_not_come_back(void **state UNUSED) {
    ARCHIVE *archive = open_archive();
    store_window(archive, 0, LARGE);
    struct compress_report report = {0};
    assert_int_equal(compress_oldest(archive, 0, one_step, &report), COMPRESS_PAUSED);
    assert_int_equal(compress_oldest(archive, 0, one_step, &report), COMPRESS_PAUSED);
    CLEANUP(closep) int folder_fd = open("a", O_RDONLY | O_DIRECTORY);
    assert_int_equal(window_delete(folder_fd, (struct window_stem){0}), 0);
    assert_int_equal(compress_down_to(archive, 0), 0);
    assert_folder_holds("a", "");
}

static void run_pass(struct write_pass *pass, struct archive *archive, uint64_t max_disk) {
    pass->archive = archive;
    pass->policy = archive->policy;
    pass->policy.max_disk = max_disk;
    write_pass_run(pass);
    backlog_clear(&pass->windows);
}

static void a_resting_pass_only_keeps_up_and_evicts_nothing(void **state UNUSED) {
    ARCHIVE *archive = open_archive();
    for (uint64_t minute = 0; minute < 5; minute++)
        store_window(archive, minute * 60, 5 * SMALL);
    uint64_t before = retention_used(archive);
    archive->rest_until = UINT64_MAX;

    CLEANUP(freep) struct write_pass *pass = NEW(struct write_pass);
    backlog_add(&pass->windows, busy_window(300, 5 * SMALL), false);
    run_pass(pass, archive, before / 5);
    assert_true(pass->is_unfinished);
    assert_int_equal(pass->targets[0].windows, 6);
    assert_in_range(pass->compression.compressed, 1, 3);
    assert_true(pass->used < before);
}

static void reach_counts_on_compression_before_it_begins(void **state UNUSED) {
    ARCHIVE *archive = open_archive();
    store_window(archive, 0, LARGE);
    uint64_t max_disk = 10 * retention_used(archive);
    CLEANUP(freep) struct write_pass *pass = NEW(struct write_pass);
    run_pass(pass, archive, max_disk);
    assert_folder_holds("a", PLAIN("0000Z"));

    compress_down_to(archive, 0);
    uint64_t reach = max_disk / retention_used(archive) * 60 * USEC_PER_SEC;
    assert_in_range(pass->targets[0].reach, reach * 8 / 10, reach * 12 / 10);
}

static bool compress_all(void *archive, size_t done UNUSED, size_t count UNUSED) {
    compress_down_to(archive, 0);
    return true;
}

static void fail_on_warning(void *data UNUSED, const char *message) {
    fail_msg("%s", message);
}

static void a_reader_follows_the_windows_that_it_listed_plain(void **state UNUSED) {
    ARCHIVE *archive = open_archive();
    store_window(archive, 60, SMALL);
    store_window(archive, 120, LARGE);
    CLEANUP(query_clear)
    struct query query = {
        .type = "offcpu",
        .observer = {.warn = fail_on_warning, .progress = compress_all, .data = archive},
    };
    VECTOR_PUSH(&query.input.sources, "a");
    CLEANUP(selection_freep) struct selection *selection = NULL;
    assert_int_equal(query_run(&query, &selection, NULL), 0);
    assert_folder_holds("a", GZIPPED("0100Z") GZIPPED("0200Z"));
    assert_int_equal(profile_total(selection->profile), SMALL + LARGE);
}

#ifdef ENABLE_FAILPOINTS
static void a_failed_step_leaves_the_window_as_it_was(void **state UNUSED) {
    static const char *const steps[] = {"create", "write", "sync", "renamed", "switch"};
    ARCHIVE *archive = open_archive();
    store_window(archive, 0, SMALL);
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        CLEANUP(freep) char *setting = xasprintf("compress-%s=ENOSPC", steps[i]);
        setenv("STACKD_FAILPOINTS", setting, 1);
        struct compress_report report = {0};
        assert_int_equal(compress_oldest(archive, 0, unlimited, &report), COMPRESS_NO_ROOM);
        assert_folder_holds("a", PLAIN("0000Z"));
    }
    unsetenv("STACKD_FAILPOINTS");
    assert_int_equal(compress_down_to(archive, 0), 1);
}
#endif

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(the_oldest_are_compressed_until_all_fit),
        scratch_test(what_cannot_shrink_stays_plain),
        scratch_test(a_damaged_window_is_reported_and_stops_no_other),
        scratch_test(owner_mode_time_and_metadata_stay),
        scratch_test(a_large_window_takes_many_steps_and_zlib_reads_it),
        scratch_test(a_window_that_goes_meanwhile_does_not_come_back),
        scratch_test(a_resting_pass_only_keeps_up_and_evicts_nothing),
        scratch_test(reach_counts_on_compression_before_it_begins),
        scratch_test(a_reader_follows_the_windows_that_it_listed_plain),
#ifdef ENABLE_FAILPOINTS
        scratch_test(a_failed_step_leaves_the_window_as_it_was),
#endif
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
