#include "profiler/clock_watch.h"

#include <limits.h>
#include <sys/timerfd.h>

#include "util/alloc.h"

struct clock_watch {
    int fd;
    sd_event_source *source;
    void (*changed)(void *data);
    void *data;
};

/* A timer that never fires, but that the kernel cancels at each jump. */
static int arm(int fd) {
    struct itimerspec never = {.it_value.tv_sec = LONG_MAX};
    int r = timerfd_settime(fd, TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET, &never, NULL);
    return r < 0 && errno != ECANCELED ? negative_errno() : 0;
}

static int on_cancelled(sd_event_source *source UNUSED, int fd, uint32_t ready UNUSED, void *data) {
    struct clock_watch *watch = data;
    int r = arm(fd);
    watch->changed(watch->data);
    return r;
}

int clock_watch_new(sd_event *loop, void (*changed)(void *data), void *data,
                    struct clock_watch **result) {
    struct clock_watch *watch = NEW(struct clock_watch);
    *watch = (struct clock_watch){timerfd_create(CLOCK_REALTIME, TFD_NONBLOCK | TFD_CLOEXEC), NULL,
                                  changed, data};
    int r = watch->fd < 0 ? negative_errno() : arm(watch->fd);
    if (r >= 0)
        r = sd_event_add_io(loop, &watch->source, watch->fd, EPOLLIN, on_cancelled, watch);
    if (r < 0) {
        clock_watch_free(watch);
        return r;
    }
    *result = watch;
    return 0;
}

void clock_watch_free(struct clock_watch *watch) {
    if (!watch)
        return;
    sd_event_source_disable_unref(watch->source);
    closep(&watch->fd);
    free(watch);
}
