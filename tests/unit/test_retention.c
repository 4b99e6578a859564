/* Which windows are deleted, on an injected clock and injected free space. */
#include "sample_window.h"
#include "store/retention.h"

#define S USEC_PER_SEC
#define MEBIBYTE (UINT64_C(1) << 20)
#define ARCHIVE CLEANUP(archive_freep) struct archive

/* Targets a and b keep 60 s windows for 100 s and for ever; all others, for 1000 s. */
static struct archive *open_archive(void) {
    static const struct policy policy = {
        .path = ".",
        .group = (gid_t)-1,
        .max_disk = 100 * MEBIBYTE,
        .keep_free = 10 * MEBIBYTE,
        .default_retention = 1000 * S,
        .target_count = 2,
        .targets = {{"a", false, 60 * S, 100 * S, 1}, {"b", false, 60 * S, CONFIG_FOREVER, 0.5}},
    };
    struct archive *archive = archive_new(&policy);
    assert_int_equal(archive_open(archive, NULL), 0);
    archive_refresh(archive);
    return archive;
}

/* A window of exactly 2 MiB, in sparse files. */
static void plant_as(const char *folder, const char *target, int64_t second, uint32_t sequence) {
    mkdir(folder, 0700);
    for (int metadata = 0; metadata < 2; metadata++) {
        struct window_file file = {{second, sequence}, metadata};
        CLEANUP(freep) char *path = xasprintf("%s/%s", folder, window_file_format(&file).text);
        CLEANUP(freep) char *text = xasprintf("{\"target\": \"%s\"}", target);
        scratch_write(path, text);
        assert_int_equal(truncate(path, MEBIBYTE), 0);
    }
}

static void plant(const char *target, int64_t second) {
    plant_as(target, target, second, 0);
}

#define WINDOW_AT(time) "19700101T00" time ".cpu.folded 19700101T00" time ".json "

static void age_counts_from_the_end_of_the_window(void **state UNUSED) {
    plant("a", 0);
    plant("a", 60);
    plant("b", 0);
    plant("former", 0);
    ARCHIVE *archive = open_archive();

    assert_int_equal(retention_enforce(archive, 160 * S - 1, UINT64_MAX, NULL), 0);
    assert_folder_holds("a", WINDOW_AT("0000Z") WINDOW_AT("0100Z"));
    retention_enforce(archive, 160 * S, UINT64_MAX, NULL);
    assert_folder_holds("a", WINDOW_AT("0100Z"));
    assert_folder_holds("former", WINDOW_AT("0000Z"));
    retention_enforce(archive, 1000 * S, UINT64_MAX, NULL);
    assert_folder_holds("a", "");
    assert_folder_holds("former", "");
    assert_folder_holds("b", WINDOW_AT("0000Z"));
    assert_int_equal(retention_used(archive), 2 * MEBIBYTE);
}

static void the_oldest_of_all_targets_go_first(void **state UNUSED) {
    plant("b", 1);
    plant("former", 2);
    plant_as("a", "a", 3, 2);
    plant_as("a", "a", 3, 10);
    plant("b", 4);
    plant("a", 5);
    ARCHIVE *archive = open_archive();

    retention_enforce(archive, 0, 6 * MEBIBYTE, NULL);
    assert_folder_holds("a", WINDOW_AT("0003Z_10") WINDOW_AT("0005Z"));
    assert_folder_holds("b", WINDOW_AT("0004Z"));
    assert_folder_holds("former", "");
    retention_enforce(archive, 0, 0, NULL);
    assert_folder_holds("a", WINDOW_AT("0005Z"));
    assert_folder_holds("b", WINDOW_AT("0004Z"));
}

/* Of 1 MiB. */
static void plant_incident(const char *folder, const char *name, const char *target) {
    CLEANUP(freep) char *parent = xasprintf("%s/incidents", folder);
    CLEANUP(freep) char *incident = xasprintf("%s/%s", parent, name);
    CLEANUP(freep) char *path = xasprintf("%s/trigger.json", incident);
    CLEANUP(freep) char *text = xasprintf("{\"target\": \"%s\"}", target);
    mkdir(folder, 0700);
    mkdir(parent, 0700);
    mkdir(incident, 0700);
    scratch_write(path, text);
    assert_int_equal(truncate(path, MEBIBYTE), 0);
}

static void incidents_go_last(void **state UNUSED) {
    plant_incident("a", "19700101T000002Z-x", "a");
    plant_incident("b", "19700101T000001Z-x", "b");
    plant("a", 3);
    plant("a", 4);
    ARCHIVE *archive = open_archive();
    assert_int_equal(retention_used(archive), 6 * MEBIBYTE);

    retention_enforce(archive, 0, 4 * MEBIBYTE, NULL);
    assert_folder_holds("a", WINDOW_AT("0004Z") "incidents ");
    assert_folder_holds("b/incidents", "19700101T000001Z-x ");
    retention_enforce(archive, 0, 3 * MEBIBYTE, NULL);
    assert_folder_holds("a/incidents", "19700101T000002Z-x ");
    assert_folder_holds("b/incidents", "");
}

static void incidents_expire_and_spare_what_others_left(void **state UNUSED) {
    plant_incident("a", "19700101T000000Z-x", "a");
    plant_incident("a", "19700101T000000Z_1-x", "a");
    scratch_write("a/incidents/19700101T000000Z_1-x/notes", "");
    plant_incident("a", ".19700101T000001Z-killed.tmp", "a");
    plant_incident("a", "19700101T010000Z-x", "a");
    plant_incident("a", "kept", "a");
    plant_incident("a-saved", "19700101T000000Z-x", "a");
    plant_incident("former", "19700101T000000Z-x", "former");
    ARCHIVE *archive = open_archive();

    assert_int_equal(retention_enforce(archive, 1000 * S, UINT64_MAX, NULL), 0);
    assert_folder_holds("a/incidents", "19700101T000000Z_1-x 19700101T010000Z-x kept ");
    assert_folder_holds("a/incidents/19700101T000000Z_1-x", "notes ");
    assert_folder_holds("a-saved/incidents", "19700101T000000Z-x ");
    assert_folder_holds("former/incidents", "");
    assert_int_equal(retention_used(archive), MEBIBYTE);
}

static void an_incident_never_replaces_another(void **state UNUSED) {
    ARCHIVE *archive = open_archive();
    CLEANUP(window_freep) struct window *window = sample_window("a", 1);
    window->incident = NEW(struct incident_files);
    *window->incident = (struct incident_files){xstrdup("x"), S, {xstrdup("{}")}};
    for (int i = 0; i < 2; i++)
        assert_int_equal(archive_write(archive, window, false, NULL), 0);
    assert_folder_holds("a/incidents", "19700101T000001Z-x 19700101T000001Z_1-x ");
    assert_folder_holds("a/incidents/19700101T000001Z_1-x", WINDOW_AT("0001Z") "trigger.json ");
    retention_enforce(archive, 0, 0, NULL);
    assert_folder_holds("a/incidents", "");
}

static void only_own_files_are_deleted(void **state UNUSED) {
    plant("a", 0);
    plant_as("a-saved", "a", 0, 0);
    plant_as("a/incidents", "a", 0, 0);
    plant("linked", 0);
    assert_int_equal(rename("linked", ".elsewhere") ?: symlink(".elsewhere", "linked"), 0);
    assert_int_equal(symlink("notes", "a/19700101T000000Z.offcpu.folded"), 0);
    mkdir("a/19700101T000001Z.json", 0700);
    scratch_write("a/19700101T000000Z.svg", "");
    scratch_write("a/.notes.tmp", "");
    scratch_write("a-saved/19700101T000009Z.cpu.folded", "");
    ARCHIVE *archive = open_archive();

    retention_enforce(archive, 9999 * S, 0, NULL);
    assert_folder_holds("a", ".notes.tmp 19700101T000000Z.offcpu.folded 19700101T000000Z.svg "
                             "19700101T000001Z.json incidents ");
    assert_folder_holds("a/incidents", WINDOW_AT("0000Z"));
    assert_folder_holds("a-saved", WINDOW_AT("0000Z") "19700101T000009Z.cpu.folded ");
    assert_folder_holds(".elsewhere", WINDOW_AT("0000Z"));
}

static void start_up_removes_what_a_kill_left(void **state UNUSED) {
    plant("a", 0);
    scratch_write("a/19700101T000100Z.cpu.folded", "renamed before the kill");
    scratch_write("a/.19700101T000100Z.offcpu.folded.tmp", "");
    scratch_write("a/.19700101T000100Z.json.tmp", "");
    ARCHIVE *archive = open_archive();
    assert_folder_holds("a", WINDOW_AT("0000Z"));
}

static void a_folder_is_read_again_only_when_others_change_it(void **state UNUSED) {
    plant("a", 60);
    ARCHIVE *archive = open_archive();
    const struct inventory *folder = archive_find(archive, "a");

    /* Growing a file does not touch its folder, so a scan would give itself away. */
    assert_int_equal(truncate("a/19700101T000100Z.json", 9 * MEBIBYTE), 0);
    CLEANUP(window_freep) struct window *window = sample_window("a", 30);
    assert_int_equal(archive_write(archive, window, false, NULL), 0);
    archive_refresh(archive);
    assert_in_range(folder->bytes, 2 * MEBIBYTE + 1, 3 * MEBIBYTE);
    assert_int_equal(inventory_oldest(folder)->second, 30);

    /* A folder's time may tick more slowly than this test runs. */
    for (int tries = 0; tries < 10000 && inventory_count(folder) == 2; tries++) {
        usleep(1000);
        plant("a", 0);
        archive_refresh(archive);
    }
    assert_int_equal(inventory_count(folder), 3);
    assert_true(folder->bytes > 12 * MEBIBYTE);
}

static void keep_free_is_at_most_a_twentieth_of_the_disk(void **state UNUSED) {
    plant("a", 0);
    ARCHIVE *archive = open_archive();
    static const struct {
        uint64_t size, available, budget;
    } disks[] = {{1000, 500, 100}, {1000, 50, 42}, {1000, 9, 1},
                 {1000, 0, 0},     {100, 9, 6},    {0, 0, 100}};
    for (size_t i = 0; i < COUNT_OF(disks); i++) {
        struct disk_space space = {disks[i].size * MEBIBYTE, disks[i].available * MEBIBYTE};
        assert_int_equal(retention_budget(archive, space), disks[i].budget * MEBIBYTE);
    }
}

static void a_quiet_target_keeps_its_windows_beside_a_noisy_one(void **state UNUSED) {
    plant("b", 0);
    plant("b", 1);
    for (int second = 2; second < 9; second++)
        plant("a", second);
    ARCHIVE *archive = open_archive();

    retention_enforce(archive, 0, 10 * MEBIBYTE, NULL);
    assert_folder_holds("a", WINDOW_AT("0006Z") WINDOW_AT("0007Z") WINDOW_AT("0008Z"));
    assert_folder_holds("b", WINDOW_AT("0000Z") WINDOW_AT("0001Z"));
}

static char *evictions_logged_at(struct archive *archive, uint64_t now) {
    int saved = capture_begin();
    evictions_log_if_due(&archive->evictions, now);
    return capture_end(saved);
}

static void evictions_are_summed_in_the_log_and_expiry_is_not(void **state UNUSED) {
    for (int second = 0; second < 6; second++)
        plant("a", second);
    ARCHIVE *archive = open_archive();

    retention_enforce(archive, 160 * S, 8 * MEBIBYTE, NULL);
    CLEANUP(freep) char *first = evictions_logged_at(archive, S);
    assert_contains(first, "a: deleted 1 window (2M, up to 1970-01-01T00:00:01Z)");
    retention_enforce(archive, 0, 6 * MEBIBYTE, NULL);
    CLEANUP(freep) char *too_soon = evictions_logged_at(archive, S + 1);
    assert_string_equal(too_soon, "");
    retention_enforce(archive, 0, 0, NULL);
    CLEANUP(freep) char *later = evictions_logged_at(archive, S + EVICTIONS_LOG_INTERVAL);
    assert_contains(later, "a: deleted 3 windows (6M, up to 1970-01-01T00:00:04Z)");
}

static void reach_shares_the_budget_between_targets(void **state UNUSED) {
    uint64_t reach[CONFIG_MAX_TARGETS];
    plant("a", 0);
    ARCHIVE *archive = open_archive();
    retention_reach(archive, 4 * MEBIBYTE, reach);
    assert_int_equal(reach[0], 100 * S);
    assert_int_equal(reach[1], CONFIG_FOREVER);

    /* Each minute a adds 2 MiB, for 100 s at most, and b 1 MiB: it is active half the time. */
    plant("b", 0);
    archive_refresh(archive);
    retention_reach(archive, 3 * MEBIBYTE, reach);
    assert_in_range(reach[0], 44 * S, 45 * S);
    assert_in_range(reach[1], 89 * S, 90 * S);
    retention_reach(archive, 10 * MEBIBYTE, reach);
    assert_int_equal(reach[0], 100 * S);
    assert_in_range(reach[1], 399 * S, 400 * S);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(age_counts_from_the_end_of_the_window),
        scratch_test(the_oldest_of_all_targets_go_first),
        scratch_test(incidents_go_last),
        scratch_test(incidents_expire_and_spare_what_others_left),
        scratch_test(an_incident_never_replaces_another),
        scratch_test(only_own_files_are_deleted),
        scratch_test(start_up_removes_what_a_kill_left),
        scratch_test(a_folder_is_read_again_only_when_others_change_it),
        scratch_test(keep_free_is_at_most_a_twentieth_of_the_disk),
        scratch_test(a_quiet_target_keeps_its_windows_beside_a_noisy_one),
        scratch_test(evictions_are_summed_in_the_log_and_expiry_is_not),
        scratch_test(reach_shares_the_budget_between_targets),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
