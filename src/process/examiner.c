#include "process/examiner.h"

#include "util/clock.h"
#include "util/job_group.h"
#include "util/table.h"
#include "util/timer.h"

#define STUCK_TIME USEC_PER_SEC
#define YOUNG_TICK (200 * USEC_PER_MSEC)

enum {
    YOUNG_TICKS = 10,
    MAX_YOUNG = 8192
};

struct examination {
    struct examiner *examiner;
    pid_t pid;
    unsigned wanted;
    uint64_t asked_at;
    bool again;
    bool outdated;
    int result;
    struct process_facts facts;
};

struct listing {
    struct examiner *examiner;
    pid_t parent;
    pid_list pids;
};

struct youngster {
    pid_t pid;
    unsigned ticks;
};

struct examiner {
    struct pool *pool;
    struct examiner_listener listener;
    unsigned wanted;
    struct job_group *jobs;
    struct table examinations; /* under way, by PID */
    size_t listings;
    VECTOR(struct youngster) young;
    struct timer young_timer;
};

static void run_examination(void *data) {
    struct examination *job = data;
    job->result = process_facts_read(job->pid, job->wanted, &job->facts);
}

static void on_examined(void *data, bool abandoned) {
    CLEANUP(freep) struct examination *job = data;
    CLEANUP(process_facts_clear) struct process_facts facts = job->facts;
    if (abandoned)
        return;

    struct examiner *examiner = job->examiner;
    table_remove(&examiner->examinations, (uint64_t)job->pid);
    /* A thread's id opens in /proc too, and is no process. */
    bool found = job->result >= 0 && facts.pid == job->pid;
    bool gone = job->result == -ENOENT || job->result == -ESRCH || (job->result >= 0 && !found);
    if ((found && !job->outdated && job->wanted == examiner->wanted) || gone)
        examiner->listener.examined(examiner->listener.data, job->pid, found ? &facts : NULL,
                                    job->asked_at);
    if (job->again || job->wanted != examiner->wanted)
        examiner_examine(examiner, job->pid);
}

void examiner_examine(struct examiner *examiner, pid_t pid) {
    struct examination *job = table_get(&examiner->examinations, (uint64_t)pid);
    if (job) {
        job->again = true;
        return;
    }
    job = NEW(struct examination);
    *job = (struct examination){.examiner = examiner,
                                .pid = pid,
                                .wanted = examiner->wanted,
                                .asked_at = clock_now(CLOCK_MONOTONIC)};
    table_put(&examiner->examinations, (uint64_t)pid, job);
    job_group_submit(examiner->jobs, job);
}

void examiner_outdate(struct examiner *examiner, pid_t pid) {
    struct examination *job = table_get(&examiner->examinations, (uint64_t)pid);
    if (job)
        job->outdated = job->again = true;
}

static void run_listing(void *data) {
    struct listing *job = data;
    if (job->parent)
        process_list_children(job->parent, &job->pids);
    else
        process_list_all(&job->pids);
}

static void on_listed(void *data, bool abandoned) {
    struct listing *job = data;
    if (!abandoned) {
        job->examiner->listings--;
        VECTOR_FOREACH (pid, &job->pids)
            job->examiner->listener.listed(job->examiner->listener.data, *pid);
    }
    VECTOR_CLEAR(&job->pids);
    free(job);
}

void examiner_list(struct examiner *examiner, pid_t parent) {
    struct listing *job = NEW(struct listing);
    *job = (struct listing){examiner, parent};
    examiner->listings++;
    pool_submit(examiner->pool, run_listing, on_listed, job);
}

static void on_young_tick(void *data) {
    struct examiner *examiner = data;
    for (size_t i = examiner->young.count; i-- > 0;) {
        struct youngster *youngster = &examiner->young.items[i];
        if (++youngster->ticks == 2 || youngster->ticks == YOUNG_TICKS)
            examiner->listener.listed(examiner->listener.data, youngster->pid);
        if (youngster->ticks == YOUNG_TICKS)
            VECTOR_SWAP_REMOVE(&examiner->young, i);
    }
    if (examiner->young.count > 0)
        timer_set_in(&examiner->young_timer, YOUNG_TICK);
}

void examiner_watch_young(struct examiner *examiner, pid_t pid) {
    if (examiner->young.count < MAX_YOUNG)
        VECTOR_PUSH(&examiner->young, (struct youngster){pid});
    if (!timer_is_set(&examiner->young_timer))
        timer_set_in(&examiner->young_timer, YOUNG_TICK);
}

struct examiner *examiner_new(sd_event *loop, struct pool *pool,
                              const struct examiner_listener *listener) {
    static const struct job_type examination = {
        .work = run_examination, .done = on_examined, .patience = STUCK_TIME};
    struct examiner *examiner = NEW(struct examiner);
    *examiner = (struct examiner){
        .pool = pool, .listener = *listener, .jobs = job_group_new(loop, pool, &examination)};
    timer_init(&examiner->young_timer, loop, on_young_tick, examiner);
    return examiner;
}

void examiner_free(struct examiner *examiner) {
    if (!examiner)
        return;
    timer_clear(&examiner->young_timer);
    job_group_free(examiner->jobs);
    table_clear(&examiner->examinations, NULL);
    VECTOR_CLEAR(&examiner->young);
    free(examiner);
}

void examiner_want_facts(struct examiner *examiner, unsigned facts) {
    examiner->wanted = facts;
}

bool examiner_is_idle(const struct examiner *examiner) {
    return examiner->listings == 0 && job_group_awaited(examiner->jobs) == 0;
}
