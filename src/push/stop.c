#include "push/stop.h"

#include <signal.h>

#include "util/clock.h"

static sigset_t endings;
static bool requested;

void stop_catch_signals(void) {
    sigemptyset(&endings);
    sigaddset(&endings, SIGINT);
    sigaddset(&endings, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &endings, NULL);
    signal(SIGPIPE, SIG_IGN);
}

bool stop_requested(uint64_t timeout) {
    struct timespec span = timespec_of(timeout);
    requested = requested || sigtimedwait(&endings, NULL, &span) > 0;
    return requested;
}
