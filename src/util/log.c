#include "util/log.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdarg.h>
#include <sys/stat.h>
#define SD_JOURNAL_SUPPRESS_LOCATION /* it would always be this file */
#include <systemd/sd-journal.h>

#include "util/clock.h"
#include "util/rate_limit.h"
#include "util/text.h"

#define LIMIT_PERIOD (60 * USEC_PER_SEC)

enum {
    MAX_SOURCES = 128,
    MAX_MESSAGE = 4096,
};

/* One call site, speaking of one target. */
struct source {
    const void *site;
    const char *format;
    char target[48];
    int priority;
    struct rate_limit limit;
    char last_refused[120];
};

static bool show_debug;
static bool stderr_is_journal;
static pthread_mutex_t sources_lock = PTHREAD_MUTEX_INITIALIZER;
static struct source sources[MAX_SOURCES];

void log_set_verbose(bool verbose) {
    show_debug = verbose;
}

/* The variable alone proves nothing: a shell inherits it, and may redirect our stderr. */
static void look_at_stderr(void) {
    const char *stream = getenv("JOURNAL_STREAM");
    struct stat status;
    if (!stream || fstat(STDERR_FILENO, &status) < 0)
        return;
    char identity[48];
    snprintf(identity, sizeof(identity), "%ju:%ju", (uintmax_t)status.st_dev,
             (uintmax_t)status.st_ino);
    stderr_is_journal = text_equal(stream, identity);
}

static void emit(int priority, const char *target, const char *message) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, look_at_stderr);
    const char *separator = *target ? ": " : "";
    const char *program = program_invocation_short_name;
    if (stderr_is_journal &&
        sd_journal_send("MESSAGE=%s%s%s", target, separator, message, "PRIORITY=%d", priority,
                        "SYSLOG_IDENTIFIER=%s", program, *target ? "STACKD_TARGET=%s" : NULL,
                        target, NULL) >= 0)
        return;
    fprintf(stderr, "%s: %s%s%s%s\n", program, priority == LOG_WARNING ? "warning: " : "", target,
            separator, message);
}

static void report_refused(struct source *source) {
    if (source->limit.refused == 0)
        return;
    char message[sizeof(source->last_refused) + 64];
    snprintf(message, sizeof(message), "suppressed %" PRIu64 " messages like: %s",
             source->limit.refused, source->last_refused);
    text_make_printable(message);
    emit(source->priority, source->target, message);
    source->limit.refused = 0;
}

/* Also reports for each source whose period is over. A new one displaces the stalest. */
static struct source *find_source(const struct source *wanted, uint64_t now) {
    struct source *found = NULL;
    struct source *stalest = sources;
    for (struct source *source = sources; source < sources + MAX_SOURCES; source++) {
        if (now >= source->limit.period_end)
            report_refused(source);
        if (source->site == wanted->site && source->format == wanted->format &&
            text_equal(source->target, wanted->target))
            found = source;
        if (source->limit.period_end < stalest->limit.period_end)
            stalest = source;
    }
    if (found)
        return found;
    report_refused(stalest);
    *stalest = *wanted;
    return stalest;
}

static bool is_within_limit(const struct source *wanted, const char *message) {
    uint64_t now = clock_now(CLOCK_MONOTONIC);
    pthread_mutex_lock(&sources_lock);
    struct source *source = find_source(wanted, now);
    bool allowed = rate_limit_allows(&source->limit, now, LIMIT_PERIOD, LOG_BURST);
    if (!allowed)
        snprintf(source->last_refused, sizeof(source->last_refused), "%.*s",
                 (int)sizeof(source->last_refused) - 1, message);
    pthread_mutex_unlock(&sources_lock);
    return allowed;
}

__attribute__((destructor)) void log_flush(void) {
    /* Never wait: in a forked child, the lock's holder does not exist. */
    if (pthread_mutex_trylock(&sources_lock) != 0)
        return;
    for (size_t i = 0; i < MAX_SOURCES; i++)
        report_refused(&sources[i]);
    pthread_mutex_unlock(&sources_lock);
}

__attribute__((noinline)) void log_message(int priority, const char *target, const char *format,
                                           ...) {
    if (priority == LOG_DEBUG && !show_debug)
        return;
    int saved_errno = errno;

    char message[MAX_MESSAGE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof(message), format, arguments);
    va_end(arguments);
    text_make_printable(message);

    struct source source = {__builtin_return_address(0), format, .priority = priority};
    snprintf(source.target, sizeof(source.target), "%s", target ? target : "");
    text_make_printable(source.target);
    if (priority == LOG_DEBUG || is_within_limit(&source, message))
        emit(priority, source.target, message);
    errno = saved_errno;
}
