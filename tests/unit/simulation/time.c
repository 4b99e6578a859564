/* The clocks, and all that waits for them: timers, the pool and the clock watch. */
#include "simulation.h"

#include "profiler/clock_watch.h"
#include "util/timer.h"

struct alarm_clock {
    struct timer *timer;
    uint64_t time;
};

struct deferred {
    struct timer timer;
    void (*call)(void *data);
    void *data;
};

struct job {
    pool_work_fn work;
    pool_done_fn done;
    void *data;
};

struct clock_watch {
    void (*changed)(void *data);
    void *data;
};

struct simulation simulation;
static VECTOR(struct alarm_clock) set_timers; /* in no order */
static size_t deferred_count;
static struct clock_watch clock_watch;

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's --wrap names it. */
int __wrap_clock_gettime(clockid_t clock, struct timespec *now);
int __wrap_clock_gettime(clockid_t clock, struct timespec *now) {
    *now = timespec_of(clock == CLOCK_REALTIME ? simulation_wall() : simulation.monotonic);
    return 0;
}
/* NOLINTEND(bugprone-reserved-identifier) */

void timer_init(struct timer *timer, sd_event *loop UNUSED, timer_fn expired, void *data) {
    *timer = (struct timer){.expired = expired, .data = data};
}

void timer_clear(struct timer *timer) {
    timer_unset(timer);
}

void timer_set_at(struct timer *timer, uint64_t time) {
    timer_unset(timer);
    VECTOR_PUSH(&set_timers, (struct alarm_clock){.timer = timer, .time = time});
}

void timer_set_in(struct timer *timer, uint64_t delay) {
    timer_set_at(timer, simulation.monotonic + delay);
}

void timer_unset(struct timer *timer) {
    for (size_t i = set_timers.count; i-- > 0;)
        if (set_timers.items[i].timer == timer)
            VECTOR_SWAP_REMOVE(&set_timers, i);
}

bool timer_is_set(const struct timer *timer) {
    VECTOR_FOREACH (set, &set_timers)
        if (set->timer == timer)
            return true;
    return false;
}

static void pass_time_to(uint64_t time) {
    if (time > simulation.monotonic)
        simulation.monotonic = time;
}

void simulation_run_for(uint64_t length) {
    uint64_t end = simulation.monotonic + length;
    for (;;) {
        struct alarm_clock first = {.time = UINT64_MAX};
        VECTOR_FOREACH (set, &set_timers)
            first = set->time < first.time ? *set : first;
        if (!first.timer || first.time > end)
            break;
        pass_time_to(first.time);
        VECTOR_FOREACH (set, &set_timers)
            if (simulation.latest_due_first && set->time > first.time &&
                set->time <= simulation.monotonic)
                first = *set;
        timer_unset(first.timer);
        first.timer->expired(first.timer->data);
    }
    pass_time_to(end);
}

static void on_deferred(void *data) {
    CLEANUP(freep) struct deferred *deferred = data;
    deferred_count--;
    deferred->call(deferred->data);
}

void simulation_defer(void (*call)(void *data), void *data) {
    struct deferred *deferred = NEW(struct deferred);
    *deferred = (struct deferred){.call = call, .data = data};
    deferred_count++;
    timer_init(&deferred->timer, NULL, on_deferred, deferred);
    timer_set_in(&deferred->timer, simulation.latency());
}

size_t simulation_deferred_count(void) {
    return deferred_count;
}

static void run_job(void *data) {
    CLEANUP(freep) struct job *job = data;
    job->work(job->data);
    job->done(job->data, false);
}

void pool_submit(struct pool *pool UNUSED, pool_work_fn work, pool_done_fn done, void *data) {
    struct job job = {.work = work, .done = done, .data = data};
    simulation_defer(run_job, xmemdup(&job, sizeof(job)));
}

void pool_submit_urgent(struct pool *pool, pool_work_fn work, pool_done_fn done, void *data) {
    pool_submit(pool, work, done, data);
}

void pool_dispose(struct pool *pool UNUSED, void (*destroy)(void *object), void *object) {
    simulation_defer(destroy, object);
}

sd_event *pool_loop(const struct pool *pool UNUSED) {
    return NULL;
}

int clock_watch_new(sd_event *loop UNUSED, void (*changed)(void *data), void *data,
                    struct clock_watch **watch) {
    clock_watch = (struct clock_watch){.changed = changed, .data = data};
    *watch = &clock_watch;
    return 0;
}

void clock_watch_free(struct clock_watch *watch UNUSED) {
}

void simulation_set_wall(uint64_t wall) {
    simulation.wall_offset = wall - simulation.monotonic;
    clock_watch.changed(clock_watch.data);
}
