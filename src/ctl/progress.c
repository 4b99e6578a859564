#include "ctl/progress.h"

#include "ctl/cli.h"
#include "util/clock.h"

#define UPDATE_INTERVAL (200 * USEC_PER_MSEC)

void progress_end(struct progress *progress) {
    if (progress->shown)
        fputs("\r\033[K", stderr);
    progress->shown = false;
}

static void warn(void *progress, const char *message) {
    progress_end(progress);
    cli_note("%s", message);
}

static bool update(void *data, size_t done, size_t count) {
    struct progress *progress = data;
    uint64_t now = clock_now(CLOCK_MONOTONIC);
    if (progress->on_terminal && now >= progress->next_update && done < count) {
        fprintf(stderr, "\r\033[KReading %zu of %zu (%zu%%)", done + 1, count, done * 100 / count);
        progress->shown = true;
        progress->next_update = now + UPDATE_INTERVAL;
    }
    return true;
}

struct observer progress_begin(struct progress *progress) {
    *progress = (struct progress){
        .on_terminal = isatty(STDERR_FILENO),
        .next_update = clock_now(CLOCK_MONOTONIC) + UPDATE_INTERVAL,
    };
    return (struct observer){warn, update, progress};
}
