#define SD_JOURNAL_SUPPRESS_LOCATION
#include <sys/wait.h>
#include <systemd/sd-journal.h>

#include "scratch.h"
#include "util/log.h"
#include "util/rate_limit.h"

/* Stands in for the library's, to keep test messages out of the host's journal. */
int sd_journal_send(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    for (; format; format = va_arg(arguments, const char *)) {
        for (; *format; format++) {
            if (*format != '%')
                fputc(*format, stderr);
            else if (*++format == 's')
                fputs(va_arg(arguments, const char *), stderr);
            else
                fprintf(stderr, "%d", va_arg(arguments, int));
        }
        fputc('|', stderr);
    }
    va_end(arguments);
    return 0;
}

static void stderr_gets_one_safe_line_each(void **state UNUSED) {
    int saved = capture_begin();
    log_message(LOG_WARNING, "db", "two\nlines \x1b[2J");
    log_debug("hidden");
    log_set_verbose(true);
    errno = ENOSPC;
    log_debug("%m");
    assert_int_equal(errno, ENOSPC);
    CLEANUP(freep) char *text = capture_end(saved);
    assert_string_equal(text, "stackd: warning: db: two?lines ?[2J\n"
                              "stackd: No space left on device\n");
}

/* A process decides at its first message, so this one must not have logged yet. */
static void log_in_child(const char *journal_stream, const char *target, int priority,
                         const char *message) {
    pid_t child = fork();
    if (child == 0) {
        setenv("JOURNAL_STREAM", journal_stream, 1);
        log_message(priority, target, "%s", message);
        _exit(EXIT_SUCCESS);
    }
    waitpid(child, NULL, 0);
}

static void the_journal_gets_fields_only_if_it_is_stderr(void **state UNUSED) {
    int saved = capture_begin();
    struct stat status;
    fstat(STDERR_FILENO, &status);
    CLEANUP(freep) char *stream = xasprintf("%lu:%lu", status.st_dev, status.st_ino);
    log_in_child(stream, "db", LOG_WARNING, "100% busy");
    log_in_child(stream, NULL, LOG_INFO, "ready");
    log_in_child("1:2", NULL, LOG_INFO, "redirected");
    CLEANUP(freep) char *text = capture_end(saved);
    assert_string_equal(text, "MESSAGE=db: 100% busy|PRIORITY=4|SYSLOG_IDENTIFIER=stackd|"
                              "STACKD_TARGET=db|MESSAGE=ready|PRIORITY=6|SYSLOG_IDENTIFIER=stackd|"
                              "stackd: redirected\n");
}

static void a_flood_is_counted_and_silences_nothing_else(void **state UNUSED) {
    int saved = capture_begin();
    for (int i = 0; i <= LOG_BURST + 7; i++)
        log_message(LOG_ERR, i < LOG_BURST + 7 ? "noisy" : "quiet", "flood %d", i);
    log_message(LOG_ERR, "noisy", "other news");
    log_flush();
    CLEANUP(freep) char *text = capture_end(saved);
    assert_int_equal(count_occurrences(text, "noisy: flood"), LOG_BURST);
    assert_contains(text, "quiet: flood");
    assert_contains(text, "other news");
    assert_contains(text, "noisy: suppressed 7 messages like: flood");
}

static void each_period_allows_a_new_burst(void **state UNUSED) {
    struct rate_limit limit = {0};
    for (uint64_t now = 0; now < 30; now++)
        assert_int_equal(rate_limit_allows(&limit, now, 10, 3), now % 10 < 3);
    assert_int_equal(limit.refused, 21);
}

int main(void) {
    program_invocation_short_name = "stackd";
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_journal_gets_fields_only_if_it_is_stderr),
        cmocka_unit_test(stderr_gets_one_safe_line_each),
        cmocka_unit_test(a_flood_is_counted_and_silences_nothing_else),
        cmocka_unit_test(each_period_allows_a_new_burst),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
