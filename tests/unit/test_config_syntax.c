/* A file as people type and save it means the same as a clean one. */
#include <ctype.h>
#include <glob.h>

#include "config/keys.h"
#include "config_text.h"

#define FIXTURES "source/tests/fixtures/config/"

static void assert_same_as_clean(const char *path) {
    CLEANUP(config_freep) struct config *clean = load_file(FIXTURES "clean.conf");
    CLEANUP(config_freep) struct config *config = load_file(path);
    assert_true(keys_equal(SECTION_STACKD, config, clean));
    assert_int_equal(config->targets.count, clean->targets.count);
    for (size_t i = 0; i < clean->targets.count; i++)
        assert_true(target_config_equal(&config->targets.items[i], &clean->targets.items[i]));
}

static void saved_variants(void **state UNUSED) {
    CLEANUP(globfree) glob_t found;
    assert_int_equal(glob(FIXTURES "*.conf", 0, NULL, &found), 0);
    assert_true(found.gl_pathc > 1);
    for (size_t i = 0; i < found.gl_pathc; i++)
        assert_same_as_clean(found.gl_pathv[i]);
}

static void retype_line(FILE *file, char *line, const char *newline) {
    static const char *const blanks[] = {"", " ", "\t", "    ", "\u00a0", " \u200b"};
    static const char *const quotes[][2] = {
        {"", ""}, {"\"", "\""}, {"'", "'"}, {"\u201c", "\u201d"}, {"\u201e", "\u201c"},
    };
    static const char *const comments[] = {"", " # it's so", "\t; a = \"b\"", " #x", " # caf\xe9"};

    char *value = strstr(line, " = ");
    size_t key_length = strcspn(line, " ");
    for (size_t i = 0; i < key_length; i++)
        if (random_below(2))
            line[i] = (char)toupper(line[i]);

    fputs(RANDOM_ITEM(blanks), file);
    if (value) {
        const char *const *quote = RANDOM_ITEM(quotes);
        fprintf(file, "%.*s%s", (int)key_length, line, RANDOM_ITEM(blanks));
        fprintf(file, "%c", "=:"[random_below(2)]);
        fprintf(file, "%s%s%s%s", RANDOM_ITEM(blanks), quote[0], value + 3, quote[1]);
    } else {
        fputs(line, file);
    }
    fputs(RANDOM_ITEM(comments), file);
    if (random_below(8) == 0) /* inih would take the tail for a setting */
        fprintf(file, " # %*s frequency = 1", (int)random_below(400), "");
    fprintf(file, "%s%s", RANDOM_ITEM(blanks), newline);
}

static void random_mixtures_of_habits(void **state UNUSED) {
    static const char *const newlines[] = {"\n", "\r\n", "\r", "\r\r\n", "\n\n"};
    for (int round = 0; round < 200; round++) {
        CLEANUP(freep) char *text = NULL;
        assert_int_equal(file_read_at(AT_FDCWD, FIXTURES "clean.conf", 9999, &text, NULL), 0);
        unlink("a.conf");
        CLEANUP(fclosep) FILE *file = fopen("a.conf", "w");
        fputs(round % 2 ? "\ufeff" : "", file);
        for (char *rest = text_trim(text); rest;) {
            char *line = strsep(&rest, "\n");
            retype_line(file, line, rest ? newlines[round % COUNT_OF(newlines)] : "");
        }
        fflush(file);
        assert_same_as_clean("a.conf");
    }
}

static void utf16_of_any_kind(void **state UNUSED) {
    static const char text[] = "[stackd]\r\nmax_disk = 2K";
    for (int big_endian = 0; big_endian < 2; big_endian++) {
        uint16_t units[sizeof(text)] = {0xfeff};
        for (size_t i = 1; i < sizeof(text); i++)
            units[i] = (uint8_t)text[i - 1];
        for (size_t i = 0; i < sizeof(text); i++)
            units[i] = big_endian ? htobe16(units[i]) : htole16(units[i]);
        for (size_t skip = 0; skip < 2; skip++) {
            scratch_write_bytes("a.conf", units + skip, sizeof(units) - 2 * skip);
            CLEANUP(config_freep) struct config *config = load_file("a.conf");
            assert_int_equal(config->max_disk, 2048);
        }
    }
}

static void lines_are_counted_as_an_editor_shows_them(void **state UNUSED) {
    scratch_write("a.conf", "[stackd]\r\n\r\n# a\rwrong\n");
    assert_load_fails("a.conf", "a.conf:4: ", "'wrong'");
    scratch_write_bytes("a.conf", "[stackd]\n\0\0\0", 12);
    assert_load_fails("a.conf", "a.conf:2: ", "NUL");
}

static void headers_as_other_programs_have_them(void **state UNUSED) {
    CLEANUP(config_freep)
    struct config *config = load_text("[ target  a ]\npid=1\n[target \"b\"];\npid=2\n"
                                      "[Target:C]\npid=3\n[stackd]");
    assert_non_null(config_find_target(config, "a"));
    assert_non_null(config_find_target(config, "b"));
    assert_non_null(config_find_target(config, "C"));
}

static void values_split_where_people_expect(void **state UNUSED) {
    static const struct {
        enum syntax syntax;
        const char *rest;
        const char *values;
    } examples[] = {
        {SYNTAX_WORD, "99#hz", "99|"},
        {SYNTAX_WORD, "\"99\";", "99|"},
        {SYNTAX_WORDS, "1 2,3, 4,", "1|2|3|4|"},
        {SYNTAX_WORDS, "\"cpu\" \"offcpu\"", "cpu|offcpu|"},
        {SYNTAX_WORDS, "a\\x2db@1", "a\\x2db@1|"},
        {SYNTAX_TEXT, "a{1,3},b", "a{1,3},b|"},
        {SYNTAX_TEXT, "\"daemon on; a #1\" ; note", "daemon on; a #1|"},
        {SYNTAX_TEXT, "\"say \"hi\" twice\"", "say \"hi\" twice|"},
        {SYNTAX_TEXT, "sh -c 'a' # it's", "sh -c 'a'|"},
        {SYNTAX_TEXT, "\" a \"", " a |"},
        {SYNTAX_TEXT, "/opt/c#", "/opt/c#|"},
        {SYNTAX_TEXTS, "'a b' 'c #d'", "a b|c #d|"},
        {SYNTAX_TEXTS, "\"a, b\"", "a|b|"},
        {SYNTAX_TEXTS, "\"a, b\", 'c #d'", "a, b|c #d|"},
        {SYNTAX_TEXTS, "a\\,b, c[,;]d", "a,b|c[,;]d|"},
        {SYNTAX_TEXTS, "Bob\u2019s app, b", "Bob\u2019s app|b|"},
        {SYNTAX_TEXTS, "a=\"1, #2\", b=3", "a=\"1, #2\"|b=3|"},
    };
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        CLEANUP(string_list_clear) string_list values = {0};
        assert_int_equal(syntax_split(examples[i].rest, examples[i].syntax, &values, NULL), 0);
        assert_list(&values, examples[i].values);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        config_test(saved_variants),
        config_test(random_mixtures_of_habits),
        config_test(utf16_of_any_kind),
        config_test(lines_are_counted_as_an_editor_shows_them),
        config_test(headers_as_other_programs_have_them),
        cmocka_unit_test(values_split_where_people_expect),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
