/* The store as the daemon uses it, on a real loop and pool: locking, faults and recovery. */
#include "sample_window.h"
#include "store/backlog.h"
#include "store/store.h"

#define ONE_WINDOW SAMPLE_STEM ".cpu.folded " SAMPLE_STEM ".json "

static struct {
    sd_event *loop;
    struct pool *pool;
    struct config *config;
    struct store *store;
    bool synced;
    struct error failure;
    char *log; /* what the last sync_store logged */
} rig;

static void set_output_dir(const char *path) {
    free(rig.config->output_dir);
    rig.config->output_dir = xstrdup(path);
}

static void on_synced(void *data UNUSED, const char *failure) {
    rig.synced = true;
    error_format(&rig.failure, "%s", failure ?: "");
}

/* Returns the failure, or "". */
static const char *sync_store(void) {
    rig.synced = false;
    store_sync(rig.store, on_synced, NULL);
    assert_false(rig.synced);
    int saved = capture_begin();
    while (!rig.synced && sd_event_run(rig.loop, 60 * USEC_PER_SEC) > 0)
        continue;
    free(rig.log);
    rig.log = capture_end(saved);
    assert_true(rig.synced);
    return rig.failure.text;
}

static const char *write_window(const char *target, uint64_t offset) {
    store_submit(rig.store, sample_window(target, SAMPLE_SECOND + offset));
    return sync_store();
}

static int start(void **state) {
    rig.config = config_new();
    set_output_dir("out");
    rig.config->keep_free = 0;
    config_add_target(rig.config, "a")->retention = CONFIG_FOREVER;
    config_add_target(rig.config, "b")->retention = CONFIG_FOREVER;
    if (scratch_enter(state) < 0 || sd_event_new(&rig.loop) < 0 ||
        pool_new(rig.loop, &rig.pool) < 0 || store_new(rig.pool, rig.config, &rig.store, NULL) < 0)
        return -1;
    return *sync_store();
}

static int stop(void **state) {
    unsetenv("STACKD_FAILPOINTS");
    pool_free(rig.pool);
    store_free(rig.store);
    config_free(rig.config);
    sd_event_unref(rig.loop);
    free(TAKE(rig.log));
    return scratch_leave(state);
}

static void assert_locked(const char *path) {
    struct store *second = NULL;
    struct error error;
    set_output_dir(path);
    assert_int_equal(store_new(rig.pool, rig.config, &second, &error), -EBUSY);
    assert_contains(error.text, "another stackd");
}

static void windows_are_written_and_accounted_for(void **state UNUSED) {
    store_submit(rig.store, sample_window("a", SAMPLE_SECOND));
    assert_string_equal(write_window("a", 60), "");
    assert_string_equal(write_window("b", 0), "");
    assert_string_equal(rig.log, "");
    assert_folder_holds("out/b", ONE_WINDOW);

    struct store_target_status status = store_target_status(rig.store, "a");
    assert_int_equal(status.oldest_start, SAMPLE_SECOND * USEC_PER_SEC);
    assert_int_equal(status.last_end, (SAMPLE_SECOND + 120) * USEC_PER_SEC);
    assert_int_equal(status.windows, 2);
    assert_int_equal(status.written, 2);
    assert_int_equal(store_status(rig.store).bytes, status.bytes / 2 * 3);
    assert_int_equal(store_target_status(rig.store, "c").written, 0);
}

static void a_deleted_directory_comes_back_locked(void **state UNUSED) {
    assert_locked("out");
    write_window("a", 60);
    assert_int_equal(scratch_remove("out"), 0);
    assert_string_equal(write_window("a", 0), "");
    assert_int_equal(count_occurrences(rig.log, "\n"), 1);
    assert_contains(rig.log, "was deleted");
    assert_folder_holds("out/a", ONE_WINDOW);
    assert_int_equal(store_target_status(rig.store, "a").windows, 1);
    assert_locked("out");
}

static void an_unusable_directory_is_reported_once_and_loses_nothing(void **state UNUSED) {
    assert_int_equal(rmdir("out"), 0);
    scratch_write("out", "in the way");
    assert_contains(write_window("a", 0), "cannot open or create out: Not a directory");
    assert_int_equal(count_occurrences(rig.log, "\n"), 1);
    assert_contains(write_window("b", 0), "Not a directory");
    assert_string_equal(rig.log, "");
    assert_int_equal(store_status(rig.store).unwritten, 2);
    assert_non_null(store_status(rig.store).failure);
    assert_true(store_target_status(rig.store, "b").write_errors > 0);

    unlink("out");
    assert_string_equal(sync_store(), "");
    assert_contains(rig.log, "recovered");
    assert_null(store_status(rig.store).failure);
    assert_folder_holds("out/a", ONE_WINDOW);
    assert_folder_holds("out/b", ONE_WINDOW);
}

static void a_planted_link_stops_only_its_own_target(void **state UNUSED) {
    mkdir("victim", 0700);
    assert_int_equal(symlink("../victim", "out/a"), 0);
    assert_contains(write_window("a", 0), "symbolic link");
    write_window("b", 0);
    assert_folder_holds("victim", "");
    assert_folder_holds("out/b", ONE_WINDOW);
}

static void the_backlog_is_bounded(void **state UNUSED) {
    scratch_write("out/a", "in the way");
    for (int i = 0; i < BACKLOG_MAX_WINDOWS + 5; i++)
        store_submit(rig.store, sample_window("a", SAMPLE_SECOND));
    sync_store();
    assert_int_equal(count_occurrences(rig.log, "dropping the oldest"), 1);
    assert_int_equal(store_status(rig.store).unwritten, BACKLOG_MAX_WINDOWS);
    assert_int_equal(store_target_status(rig.store, "a").dropped, 5);

    struct window *huge = sample_window("a", SAMPLE_SECOND);
    json_t *processes = json_array();
    for (int i = 0; i < 50000; i++)
        json_array_append(processes, json_null());
    json_object_set_new(huge->details, "processes", processes);
    store_submit(rig.store, huge);
    sync_store();
    assert_int_equal(store_status(rig.store).unwritten, 1);

    unlink("out/a");
    assert_string_equal(sync_store(), "");
    assert_contains(rig.log, "1029 windows were dropped");
}

static void reload_changes_limits_and_directory(void **state UNUSED) {
    write_window("a", 0);
    write_window("a", 1);
    rig.config->max_disk = 1;
    set_output_dir("./out");
    assert_int_equal(store_reconfigure(rig.store, rig.config, NULL), 0);
    sync_store();
    assert_contains(rig.log, "max_disk leaves only 1B");
    assert_int_equal(store_target_status(rig.store, "a").windows, 1);
    assert_int_equal(store_target_status(rig.store, "a").written, 2);

    scratch_write("file", "");
    set_output_dir("file/out");
    assert_int_equal(store_reconfigure(rig.store, rig.config, NULL), -ENOTDIR);
    assert_string_equal(write_window("b", 0), "");
    assert_folder_holds("out/b", ONE_WINDOW);

    set_output_dir("new");
    config_find_target(rig.config, "b")->compress = true;
    assert_int_equal(store_reconfigure(rig.store, rig.config, NULL), 0);
    write_window("b", 0);
    assert_folder_holds("new/b", SAMPLE_STEM ".cpu.folded.gz " SAMPLE_STEM ".json ");
    assert_locked("new");
}

/* Without the right to the group, the window must still be written. */
static void output_group_is_applied_or_reported(void **state UNUSED) {
    write_window("b", 0);
    rig.config->output_group = 4242;
    scratch_write("probe", "");
    bool permitted = chown("probe", (uid_t)-1, 4242) == 0;
    assert_int_equal(store_reconfigure(rig.store, rig.config, NULL), 0);
    assert_string_equal(write_window("a", 0), "");
    assert_int_equal(count_occurrences(rig.log, "output_group"), !permitted);

    static const char *const paths[] = {"out", "out/a", ("out/a/" SAMPLE_STEM ".json"), "out/b",
                                        ("out/b/" SAMPLE_STEM ".json")};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        struct stat status;
        assert_int_equal(stat(paths[i], &status), 0);
        assert_int_equal(status.st_gid == 4242, permitted);
    }
}

#ifdef ENABLE_FAILPOINTS
static void failures_to_write_scan_and_delete_pass(void **state UNUSED) {
    setenv("STACKD_FAILPOINTS", "store-write=ENOSPC", 1);
    assert_contains(write_window("a", 0), "out/a: No space left on device");
    setenv("STACKD_FAILPOINTS", "store-scan=EIO", 1);
    assert_string_equal(write_window("a", 1), "");

    setenv("STACKD_FAILPOINTS", "store-delete=EROFS", 1);
    rig.config->max_disk = 1;
    assert_int_equal(store_reconfigure(rig.store, rig.config, NULL), 0);
    sync_store();
    assert_int_equal(count_occurrences(rig.log, "cannot delete"), 1);
    assert_int_equal(store_target_status(rig.store, "a").windows, 2);
    unsetenv("STACKD_FAILPOINTS");
    sync_store();
    assert_int_equal(store_target_status(rig.store, "a").windows, 1);
}
#endif

#define store_test(test) cmocka_unit_test_setup_teardown(test, start, stop)

int main(void) {
    const struct CMUnitTest tests[] = {
        store_test(windows_are_written_and_accounted_for),
        store_test(a_deleted_directory_comes_back_locked),
        store_test(an_unusable_directory_is_reported_once_and_loses_nothing),
        store_test(a_planted_link_stops_only_its_own_target),
        store_test(the_backlog_is_bounded),
        store_test(reload_changes_limits_and_directory),
        store_test(output_group_is_applied_or_reported),
#ifdef ENABLE_FAILPOINTS
        store_test(failures_to_write_scan_and_delete_pass),
#endif
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
