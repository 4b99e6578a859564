/* One window on disk: names, folded text, metadata, and all-or-nothing writing. */
#include <signal.h>
#include <sys/resource.h>
#include <zlib.h>

#include "formats/folded_write.h"
#include "sample_window.h"
#include "store/name.h"
#include "store/store.h"

#define WINDOW CLEANUP(window_freep) struct window
#define OUT "out/" SAMPLE_STEM

static void names_are_strict(void **state UNUSED) {
    struct window_file file;
    assert_int_equal(window_file_parse(SAMPLE_STEM "_12.offcpu.folded.gz", &file), 0);
    assert_int_equal(file.stem.second, SAMPLE_SECOND);
    assert_int_equal(file.stem.sequence, 12);
    assert_true(file.kind == PROFILE_OFFCPU && file.compressed && !file.metadata);

    static const char *const others[] = {
        SAMPLE_STEM,
        SAMPLE_STEM ".json.gz",
        SAMPLE_STEM ".cpu.folded.bak",
        SAMPLE_STEM "_0.json",
        SAMPLE_STEM "_01.json",
        SAMPLE_STEM "_-1.json",
        SAMPLE_STEM ".svg",
        SAMPLE_STEM ".x.folded",
        "20260231T083000Z.json",
        " " SAMPLE_STEM ".json",
        "",
    };
    for (size_t i = 0; i < COUNT_OF(others); i++)
        assert_int_equal(window_file_parse(others[i], &file), -EINVAL);
}

/* Names that are prefixes of each other, with bytes on both sides of ';'. */
static void folded_text_is_sorted_and_complete(void **state UNUSED) {
    static const char *const names[] = {"a", "a:", "a<", "a b", "a1", "ab", "B", "\u00e9"};
    CLEANUP(profile_freep) struct profile *profile = profile_new();
    for (int i = 0; i < 20000; i++) {
        uint32_t frames[8];
        size_t depth = 1 + random_below(COUNT_OF(frames));
        for (size_t level = 0; level < depth; level++) {
            const char *name = RANDOM_ITEM(names);
            frames[level] = profile_frame(profile, name, strlen(name));
        }
        profile_add(profile, frames, depth, (double)(random_below(3) << 33));
    }

    CLEANUP(freep) char *text = NULL;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    assert_int_equal(folded_write_stream(profile, stream), 0);
    fclose(stream);

    CLEANUP(profile_freep) struct profile *difference = profile_new();
    profile_merge(difference, profile, -1);
    const char *previous = "";
    for (char *line, *rest = text; *(line = strsep(&rest, "\n")); previous = line) {
        char *count = strrchr(line, ' ');
        *count++ = '\0';
        assert_true(strcmp(previous, line) < 0);
        assert_true(*count != '0' && !count[strspn(count, "0123456789")]);
        add_stack(difference, line, strtod(count, NULL));
    }
    for (size_t i = 0; i < profile_stack_count(difference); i++)
        assert_true(profile_stack(difference, i).weight == 0);
}

static void assert_member(json_t *metadata, const char *name, const char *expected) {
    CLEANUP(freep) char *text = json_dumps(json_object_get(metadata, name), JSON_ENCODE_ANY);
    assert_non_null(text);
    for (char *quote; (quote = strchr(text, '"'));)
        *quote = '\'';
    assert_string_equal(text, expected);
}

static void metadata_counts_the_stacks(void **state UNUSED) {
    WINDOW *window = sample_window("db", SAMPLE_SECOND);
    window->start += 250999;
    window->partial = true;
    json_object_set_new(window->details, "labels", json_pack("{ss}", "env", "prod"));
    add_stack(window->profiles[PROFILE_CPU], "p;t;[truncated];f", 2);
    add_stack(window->profiles[PROFILE_CPU], "[lost]", 1);
    add_stack(window->profiles[PROFILE_CPU], "p;t;never", 0);
    struct profile *offcpu = window->profiles[PROFILE_OFFCPU] = profile_new();
    add_stack(offcpu, "p;[truncated];[runqueue]", 30);
    add_stack(offcpu, "p;read;[sleep]", 5e9);
    add_stack(offcpu, "[lost];[sleep]", 400);
    assert_int_equal(store_write_to("out", window, false, NULL), 0);

    assert_file_holds(OUT ".cpu.folded", "[lost] 1\np;t;[truncated];f 2\np;t;main 5\n");
    json_auto_t *metadata = json_load_file(OUT ".json", 0, NULL);
    assert_member(metadata, "format", "1");
    assert_member(metadata, "target", "'db'");
    assert_member(metadata, "labels", "{'env': 'prod'}");
    assert_member(metadata, "start", "'2026-12-25T08:30:00.250Z'");
    assert_member(metadata, "end", "'2026-12-25T08:31:00.000Z'");
    assert_member(metadata, "partial", "true");
    assert_member(metadata, "frequency", "99");
    assert_member(json_object_get(metadata, "profiles"), "cpu",
                  "{'file': '" SAMPLE_STEM ".cpu.folded', 'unit': 'samples', 'total': 8, "
                  "'truncated': 2, 'lost': 1}");
    assert_member(json_object_get(metadata, "profiles"), "offcpu",
                  "{'file': '" SAMPLE_STEM ".offcpu.folded', 'unit': 'microseconds', "
                  "'total': 5000000430, 'truncated': 30, 'lost': 400, 'states': {'sleep': "
                  "5000000400, 'uninterruptible': 0, 'stopped': 0, 'runqueue': 30}}");
}

static void a_window_without_profiles_is_metadata_only(void **state UNUSED) {
    WINDOW *window = window_new("db");
    assert_int_equal(store_write_to("out", window, true, NULL), 0);
    assert_folder_holds("out", "19700101T000000Z.json ");
    json_auto_t *metadata = json_load_file("out/19700101T000000Z.json", 0, NULL);
    assert_member(metadata, "profiles", "{}");
}

static void compressed_files_are_gzip(void **state UNUSED) {
    WINDOW *window = sample_window("db", SAMPLE_SECOND);
    assert_int_equal(store_write_to("out", window, true, NULL), 0);
    gzFile file = gzopen(OUT ".cpu.folded.gz", "r");
    char text[64] = "";
    gzread(file, text, sizeof(text) - 1);
    assert_false(gzdirect(file));
    assert_int_equal(gzclose(file), Z_OK);
    assert_string_equal(text, "p;t;main 5\n");
}

static void nothing_is_overwritten_or_followed(void **state UNUSED) {
    WINDOW *window = sample_window("db", SAMPLE_SECOND);
    mkdir("out", 0700);
    scratch_write("victim", "precious");
    scratch_write(OUT ".offcpu.folded.gz", "precious");
    assert_int_equal(symlink("../absent", OUT "_1.json"), 0);
    assert_int_equal(symlink("../victim", "out/." SAMPLE_STEM "_2.json.tmp"), 0);
    assert_int_equal(store_write_to("out", window, false, NULL), 0);

    assert_file_holds("victim", "precious");
    assert_folder_holds(".", "out victim ");
    assert_folder_holds("out",
                        "." SAMPLE_STEM "_2.json.tmp " SAMPLE_STEM ".offcpu.folded.gz " SAMPLE_STEM
                        "_1.json " SAMPLE_STEM "_3.cpu.folded " SAMPLE_STEM "_3.json ");
}

static void assert_mode(const char *path, mode_t mode) {
    struct stat status;
    assert_int_equal(stat(path, &status), 0);
    assert_int_equal(status.st_mode & 0777, mode);
}

static void modes_ignore_the_umask(void **state UNUSED) {
    WINDOW *window = sample_window("db", SAMPLE_SECOND);
    mode_t saved = umask(077);
    assert_int_equal(store_write_to("parent/out/", window, false, NULL), 0);
    umask(saved);
    assert_mode("parent", 0755);
    assert_mode("parent/out", 0750);
    assert_mode("parent/" OUT ".json", 0640);
    assert_mode("parent/" OUT ".cpu.folded", 0640);
}

/* The limits stop the writing in the profile, then in the metadata. */
static void a_short_write_leaves_nothing(void **state UNUSED) {
    WINDOW *window = sample_window("db", SAMPLE_SECOND);
    signal(SIGXFSZ, SIG_IGN);
    struct rlimit saved;
    getrlimit(RLIMIT_FSIZE, &saved);
    for (int i = 0; i < 4; i++) {
        struct error error;
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){i < 2 ? 5 : 100, saved.rlim_max});
        int r = store_write_to("out", window, i % 2, &error);
        setrlimit(RLIMIT_FSIZE, &saved);
        assert_int_equal(r, -EFBIG);
        assert_string_equal(error.text, "cannot write to out: File too large");
        assert_folder_holds("out", "");
    }
}

#ifdef ENABLE_FAILPOINTS
static void a_failure_at_any_step_leaves_nothing(void **state UNUSED) {
    static const char *const points[] = {"store-folder=EIO", "store-create=EIO", "store-write=EIO",
                                         "store-sync=EIO", "store-rename=EIO"};
    WINDOW *window = sample_window("db", SAMPLE_SECOND);
    mkdir("out", 0700);
    for (size_t i = 0; i < COUNT_OF(points); i++) {
        setenv("STACKD_FAILPOINTS", points[i], 1);
        assert_int_equal(store_write_to("out", window, false, NULL), -EIO);
        assert_folder_holds("out", "");
    }

    /* As on a file system without RENAME_NOREPLACE. */
    setenv("STACKD_FAILPOINTS", "store-rename=EINVAL", 1);
    assert_int_equal(store_write_to("out", window, false, NULL), 0);
    assert_folder_holds("out", SAMPLE_STEM ".cpu.folded " SAMPLE_STEM ".json ");
    unsetenv("STACKD_FAILPOINTS");
}
#endif

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_are_strict),
        cmocka_unit_test(folded_text_is_sorted_and_complete),
        scratch_test(metadata_counts_the_stacks),
        scratch_test(a_window_without_profiles_is_metadata_only),
        scratch_test(compressed_files_are_gzip),
        scratch_test(nothing_is_overwritten_or_followed),
        scratch_test(modes_ignore_the_umask),
        scratch_test(a_short_write_leaves_nothing),
#ifdef ENABLE_FAILPOINTS
        scratch_test(a_failure_at_any_step_leaves_nothing),
#endif
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
