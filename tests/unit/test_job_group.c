#include <semaphore.h>

#include "scratch.h"
#include "util/clock.h"
#include "util/job_group.h"

struct task {
    sem_t *gate; /* if set, the work waits here */
    int completions;
    int overdues;
    bool abandoned;
};

static sd_event *loop;

static void work(void *data) {
    struct task *task = data;
    if (task->gate)
        sem_wait(task->gate);
}

static void done(void *data, bool abandoned) {
    struct task *task = data;
    task->completions++;
    task->abandoned = abandoned;
}

static void overdue(void *data) {
    ((struct task *)data)->overdues++;
}

static const struct job_type patient = {
    .work = work, .done = done, .overdue = overdue, .patience = 3600 * USEC_PER_SEC};
static const struct job_type impatient = {
    .work = work, .done = done, .overdue = overdue, .patience = 20 * USEC_PER_MSEC};

static struct pool *new_pool(void) {
    struct pool *pool;
    assert_int_equal(pool_new(loop, &pool), 0);
    return pool;
}

static void run_until(const int *count) {
    while (*count == 0)
        assert_true(sd_event_run(loop, 60 * USEC_PER_SEC) > 0);
}

static void a_job_is_awaited_until_it_is_done(void **state UNUSED) {
    sem_t gate;
    sem_init(&gate, 0, 0);
    struct task slow = {.gate = &gate};
    struct task quick = {0};
    CLEANUP(pool_freep) struct pool *pool = new_pool();
    struct job_group *group = job_group_new(loop, pool, &patient);
    job_group_submit(group, &slow);
    job_group_submit(group, &quick);
    assert_int_equal(job_group_awaited(group), 2);
    run_until(&quick.completions);
    assert_int_equal(job_group_awaited(group), 1);
    sem_post(&gate);
    run_until(&slow.completions);
    assert_int_equal(job_group_awaited(group), 0);
    assert_false(slow.overdues || quick.overdues || slow.abandoned || quick.abandoned);
    job_group_free(group);
}

/* Those that never get a thread too. */
static void stuck_jobs_are_overdue_once_and_still_finish(void **state UNUSED) {
    sem_t gate;
    sem_init(&gate, 0, 0);
    struct task tasks[POOL_MAX_ORDINARY_JOBS + 2];
    CLEANUP(pool_freep) struct pool *pool = new_pool();
    struct job_group *group = job_group_new(loop, pool, &impatient);
    for (size_t i = 0; i < COUNT_OF(tasks); i++) {
        tasks[i] = (struct task){.gate = &gate};
        job_group_submit(group, &tasks[i]);
        if (i < 2)
            run_until(&tasks[i].overdues);
    }
    for (size_t i = 0; i < COUNT_OF(tasks); i++)
        run_until(&tasks[i].overdues);
    assert_int_equal(job_group_awaited(group), 0);

    for (size_t i = 0; i < COUNT_OF(tasks); i++)
        sem_post(&gate);
    for (size_t i = 0; i < COUNT_OF(tasks); i++) {
        run_until(&tasks[i].completions);
        assert_true(tasks[i].overdues == 1 && !tasks[i].abandoned);
    }
    assert_int_equal(job_group_awaited(group), 0);
    job_group_free(group);
}

static void a_job_that_outlives_its_group_is_abandoned(void **state UNUSED) {
    struct task task = {0};
    CLEANUP(pool_freep) struct pool *pool = new_pool();
    struct job_group *group = job_group_new(loop, pool, &impatient);
    job_group_submit(group, &task);
    job_group_free(group);
    run_until(&task.completions);
    assert_true(task.abandoned && task.overdues == 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_job_is_awaited_until_it_is_done),
        cmocka_unit_test(stuck_jobs_are_overdue_once_and_still_finish),
        cmocka_unit_test(a_job_that_outlives_its_group_is_abandoned),
    };
    return sd_event_new(&loop) < 0 || cmocka_run_group_tests(tests, NULL, NULL);
}
