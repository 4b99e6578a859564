#include <pthread.h>
#include <semaphore.h>

#include "scratch.h"
#include "util/clock.h"
#include "util/pool.h"

struct task {
    sem_t *gate; /* if set, the work waits here */
    sem_t *started;
    pthread_t worker;
    int runs;
    int completions;
    bool abandoned;
};

static sd_event *loop;
static size_t completed;

static void work(void *data) {
    struct task *task = data;
    task->worker = pthread_self();
    task->runs++;
    if (task->started)
        sem_post(task->started);
    if (task->gate)
        sem_wait(task->gate);
}

static void done(void *data, bool abandoned) {
    struct task *task = data;
    task->completions++;
    task->abandoned = abandoned;
    completed++;
}

static struct pool *new_pool(void) {
    struct pool *pool;
    completed = 0;
    assert_int_equal(pool_new(loop, &pool), 0);
    return pool;
}

static void run_until_completed(size_t count) {
    uint64_t deadline = clock_now(CLOCK_MONOTONIC) + 60 * USEC_PER_SEC;
    while (completed < count && clock_now(CLOCK_MONOTONIC) < deadline)
        sd_event_run(loop, USEC_PER_SEC);
    assert_int_equal(completed, count);
}

static void each_job_runs_once_off_the_loop(void **state UNUSED) {
    static struct task tasks[1000];
    CLEANUP(pool_freep) struct pool *pool = new_pool();
    for (size_t i = 0; i < COUNT_OF(tasks); i++)
        pool_submit(pool, work, done, &tasks[i]);
    assert_int_equal(completed, 0);
    run_until_completed(COUNT_OF(tasks));
    for (size_t i = 0; i < COUNT_OF(tasks); i++) {
        assert_true(tasks[i].runs == 1 && tasks[i].completions == 1 && !tasks[i].abandoned);
        assert_false(pthread_equal(tasks[i].worker, pthread_self()));
    }
}

static void stalled_jobs_hold_up_no_other(void **state UNUSED) {
    static sem_t gate;
    static struct task stalled[8];
    static struct task quick;
    sem_init(&gate, 0, 0);
    CLEANUP(pool_freep) struct pool *pool = new_pool();
    for (size_t i = 0; i < COUNT_OF(stalled); i++) {
        stalled[i].gate = &gate;
        pool_submit(pool, work, done, &stalled[i]);
    }
    pool_submit(pool, work, done, &quick);
    run_until_completed(1);
    assert_int_equal(quick.completions, 1);

    for (size_t i = 0; i < COUNT_OF(stalled); i++)
        sem_post(&gate);
    run_until_completed(1 + COUNT_OF(stalled));
}

static void urgent_jobs_run_when_every_other_thread_is_stuck(void **state UNUSED) {
    static sem_t gate;
    static sem_t started;
    static struct task stalled[POOL_MAX_ORDINARY_JOBS + 50];
    static struct task urgent;
    sem_init(&gate, 0, 0);
    sem_init(&started, 0, 0);
    CLEANUP(pool_freep) struct pool *pool = new_pool();
    for (size_t i = 0; i < COUNT_OF(stalled); i++) {
        stalled[i] = (struct task){&gate, &started};
        pool_submit(pool, work, done, &stalled[i]);
    }
    for (int count = 0; count < POOL_MAX_ORDINARY_JOBS; sem_getvalue(&started, &count))
        sd_event_run(loop, USEC_PER_MSEC);
    pool_submit_urgent(pool, work, done, &urgent);
    run_until_completed(1);
    assert_int_equal(urgent.completions, 1);

    for (size_t i = 0; i < COUNT_OF(stalled); i++)
        sem_post(&gate);
    run_until_completed(1 + COUNT_OF(stalled));
}

static void freeing_leaves_stuck_jobs_and_abandons_waiting_ones(void **state UNUSED) {
    static sem_t gate;
    static sem_t started;
    static struct task stuck[2];
    static struct task waiting;
    sem_init(&gate, 0, 0);
    sem_init(&started, 0, 0);
    struct pool *pool = new_pool();
    for (size_t i = 0; i < COUNT_OF(stuck); i++) {
        stuck[i] = (struct task){&gate, &started};
        pool_submit(pool, work, done, &stuck[i]);
        sem_wait(&started);
    }
    pool_submit(pool, work, done, &waiting);
    pool_free(pool);
    assert_int_equal(completed, 1);
    assert_true(waiting.abandoned && waiting.runs == 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_job_runs_once_off_the_loop),
        cmocka_unit_test(stalled_jobs_hold_up_no_other),
        cmocka_unit_test(urgent_jobs_run_when_every_other_thread_is_stuck),
        cmocka_unit_test(freeing_leaves_stuck_jobs_and_abandons_waiting_ones),
    };
    return sd_event_new(&loop) < 0 || cmocka_run_group_tests(tests, NULL, NULL);
}
