#include "util/pool.h"

#include <pthread.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/queue.h>

#include "util/alloc.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/timer.h"

enum {
    EAGER_THREADS = 2,
    MAX_THREADS = POOL_MAX_ORDINARY_JOBS + 16,
    THREAD_STACK_BYTES = 512 * 1024,
};

#define STALL_TIME (10 * USEC_PER_MSEC)
#define FAREWELL_TIME (500 * USEC_PER_MSEC)

struct job {
    pool_work_fn work;
    pool_done_fn done;
    void *data;
    bool urgent;
    STAILQ_ENTRY(job) link;
};

STAILQ_HEAD(job_list, job);

struct pool {
    pthread_mutex_t lock;
    pthread_cond_t work_arrived;
    pthread_cond_t thread_left;
    struct job_list urgent;
    struct job_list waiting;
    unsigned ordinary_running;
    bool limit_reported;
    struct job_list finished;
    unsigned threads;
    unsigned idle_threads;
    uint64_t last_start;
    bool closing;

    int finished_fd;
    sd_event_source *finished_source;
    struct timer stall_timer;
};

static struct job *pop(struct job_list *list) {
    struct job *job = STAILQ_FIRST(list);
    if (job)
        STAILQ_REMOVE_HEAD(list, link);
    return job;
}

/* With the lock held. */
static bool has_startable_job(const struct pool *pool) {
    return !STAILQ_EMPTY(&pool->urgent) ||
           (!STAILQ_EMPTY(&pool->waiting) && pool->ordinary_running < POOL_MAX_ORDINARY_JOBS);
}

/* With the lock held. Returns NULL when this thread should end. */
static struct job *wait_for_job(struct pool *pool) {
    while (!pool->closing && !has_startable_job(pool) && pool->idle_threads < EAGER_THREADS) {
        pool->idle_threads++;
        pthread_cond_wait(&pool->work_arrived, &pool->lock);
        pool->idle_threads--;
    }
    pool->last_start = clock_now(CLOCK_MONOTONIC);
    if (pool->closing || !has_startable_job(pool))
        return NULL;
    pool->ordinary_running += STAILQ_EMPTY(&pool->urgent);
    return pop(STAILQ_EMPTY(&pool->urgent) ? &pool->waiting : &pool->urgent);
}

static void *run_jobs(void *argument) {
    struct pool *pool = argument;
    pthread_mutex_lock(&pool->lock);
    for (struct job *job; (job = wait_for_job(pool));) {
        pthread_mutex_unlock(&pool->lock);
        job->work(job->data);
        pthread_mutex_lock(&pool->lock);
        pool->ordinary_running -= !job->urgent;
        if (STAILQ_EMPTY(&pool->finished))
            eventfd_write(pool->finished_fd, 1);
        STAILQ_INSERT_TAIL(&pool->finished, job, link);
    }
    pool->threads--;
    pthread_cond_signal(&pool->thread_left);
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

/* With the lock held. If this fails, the stall timer tries again. */
static void start_thread(struct pool *pool) {
    sigset_t all;
    sigfillset(&all);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, THREAD_STACK_BYTES);
    pthread_attr_setsigmask_np(&attributes, &all);

    pthread_t thread;
    if (pool->threads < MAX_THREADS && pthread_create(&thread, &attributes, run_jobs, pool) == 0)
        pool->threads++;
    pthread_attr_destroy(&attributes);
}

static void watch_for_stall(struct pool *pool) {
    if (!timer_is_set(&pool->stall_timer))
        timer_set_in(&pool->stall_timer, STALL_TIME);
}

static void on_stall_timer(void *data) {
    struct pool *pool = data;
    pthread_mutex_lock(&pool->lock);
    bool all_stuck = pool->ordinary_running == POOL_MAX_ORDINARY_JOBS;
    if (all_stuck && !pool->limit_reported)
        log_warning("%d reads of processes are stuck; no others are looked at until one ends",
                    POOL_MAX_ORDINARY_JOBS);
    pool->limit_reported |= all_stuck;
    if (has_startable_job(pool)) {
        if (pool->idle_threads == 0 && clock_now(CLOCK_MONOTONIC) - pool->last_start >= STALL_TIME)
            start_thread(pool);
        /* glibc before 2.41 can lose a signal. */
        pthread_cond_broadcast(&pool->work_arrived);
        watch_for_stall(pool);
    }
    pthread_mutex_unlock(&pool->lock);
}

static void complete(struct job_list *jobs, bool abandoned) {
    for (struct job *job; (job = pop(jobs)); free(job))
        job->done(job->data, abandoned);
}

static int on_finished(sd_event_source *source UNUSED, int fd, uint32_t events UNUSED, void *data) {
    struct pool *pool = data;
    struct job_list finished = STAILQ_HEAD_INITIALIZER(finished);
    eventfd_t count;
    pthread_mutex_lock(&pool->lock);
    eventfd_read(fd, &count);
    STAILQ_CONCAT(&finished, &pool->finished);
    pthread_mutex_unlock(&pool->lock);
    complete(&finished, false);
    return 0;
}

int pool_new(sd_event *loop, struct pool **result) {
    CLEANUP(pool_freep) struct pool *pool = NEW(struct pool);
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->work_arrived, NULL);
    pthread_cond_init(&pool->thread_left, NULL);
    STAILQ_INIT(&pool->urgent);
    STAILQ_INIT(&pool->waiting);
    STAILQ_INIT(&pool->finished);

    pool->finished_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (pool->finished_fd < 0)
        return negative_errno();
    int r = sd_event_add_io(loop, &pool->finished_source, pool->finished_fd, EPOLLIN, on_finished,
                            pool);
    if (r < 0)
        return r;
    timer_init(&pool->stall_timer, loop, on_stall_timer, pool);

    *result = TAKE(pool);
    return 0;
}

/* With the lock held. */
static void dismiss_threads(struct pool *pool) {
    struct timespec until = timespec_of(clock_now(CLOCK_MONOTONIC) + FAREWELL_TIME);
    pool->closing = true;
    pthread_cond_broadcast(&pool->work_arrived);
    while (pool->threads > 0)
        if (pthread_cond_clockwait(&pool->thread_left, &pool->lock, CLOCK_MONOTONIC, &until) != 0)
            break;
}

void pool_free(struct pool *pool) {
    if (!pool)
        return;

    struct job_list left = STAILQ_HEAD_INITIALIZER(left);
    pthread_mutex_lock(&pool->lock);
    dismiss_threads(pool);
    STAILQ_CONCAT(&left, &pool->finished);
    STAILQ_CONCAT(&left, &pool->urgent);
    STAILQ_CONCAT(&left, &pool->waiting);
    bool still_in_use = pool->threads > 0;
    pthread_mutex_unlock(&pool->lock);

    complete(&left, true);
    sd_event_source_disable_unref(pool->finished_source);
    timer_clear(&pool->stall_timer);
    if (still_in_use) {
        /* A job that ends late is then still reachable, and no leak to a leak checker. */
        static struct pool *left_behind __attribute__((used));
        left_behind = pool;
        return;
    }
    closep(&pool->finished_fd);
    free(pool);
}

sd_event *pool_loop(const struct pool *pool) {
    return sd_event_source_get_event(pool->finished_source);
}

static void submit(struct pool *pool, struct job plan) {
    struct job *job = xmemdup(&plan, sizeof(plan));
    struct job_list *queue = job->urgent ? &pool->urgent : &pool->waiting;
    pthread_mutex_lock(&pool->lock);
    STAILQ_INSERT_TAIL(queue, job, link);
    if (pool->idle_threads == 0 && pool->threads < EAGER_THREADS)
        start_thread(pool);
    pthread_cond_signal(&pool->work_arrived);
    pthread_mutex_unlock(&pool->lock);
    watch_for_stall(pool);
}

void pool_submit(struct pool *pool, pool_work_fn work, pool_done_fn done, void *data) {
    submit(pool, (struct job){work, done, data});
}

void pool_submit_urgent(struct pool *pool, pool_work_fn work, pool_done_fn done, void *data) {
    submit(pool, (struct job){work, done, data, .urgent = true});
}

struct disposal {
    void (*destroy)(void *object);
    void *object;
};

static void run_disposal(void *data) {
    struct disposal *disposal = data;
    if (disposal->object)
        disposal->destroy(TAKE(disposal->object));
}

static void on_disposed(void *data, bool abandoned UNUSED) {
    run_disposal(data); /* if no thread has */
    free(data);
}

void pool_dispose(struct pool *pool, void (*destroy)(void *object), void *object) {
    struct disposal disposal = {.destroy = destroy, .object = object};
    pool_submit(pool, run_disposal, on_disposed, xmemdup(&disposal, sizeof(disposal)));
}
