#include "util/job_group.h"

#include <sys/queue.h>

#include "util/alloc.h"
#include "util/clock.h"
#include "util/timer.h"

struct member {
    const struct job_type *type;
    void *data;
    _Atomic uint64_t started; /* 0 while it is in the queue */

    /* The loop's own. */
    struct job_group *group; /* NULL once that is freed */
    uint64_t submitted;
    bool is_overdue;
    TAILQ_ENTRY(member) link;
};

struct job_group {
    struct pool *pool;
    const struct job_type *type;
    TAILQ_HEAD(, member) members;
    size_t awaited;
    uint64_t last_finish;
    struct timer timer;
};

static uint64_t deadline_of(const struct member *member) {
    uint64_t last_finish = member->group->last_finish;
    uint64_t queued = last_finish > member->submitted ? last_finish : member->submitted;
    uint64_t started = member->started;
    return (started ?: queued) + member->type->patience;
}

static void find_overdue(void *data) {
    struct job_group *group = data;
    uint64_t now = clock_now(CLOCK_MONOTONIC);
    uint64_t next = UINT64_MAX;
    struct member *member;
    TAILQ_FOREACH(member, &group->members, link) {
        if (member->is_overdue)
            continue;
        uint64_t deadline = deadline_of(member);
        if (deadline > now) {
            next = deadline < next ? deadline : next;
            continue;
        }
        member->is_overdue = true;
        group->awaited--;
        if (group->type->overdue)
            group->type->overdue(member->data);
    }
    if (next != UINT64_MAX)
        timer_set_at(&group->timer, next);
}

static void run(void *data) {
    struct member *member = data;
    member->started = clock_now(CLOCK_MONOTONIC);
    member->type->work(member->data);
}

static void on_done(void *data, bool abandoned) {
    CLEANUP(freep) struct member *member = data;
    struct job_group *group = member->group;
    if (group) {
        TAILQ_REMOVE(&group->members, member, link);
        group->awaited -= !member->is_overdue;
        group->last_finish = clock_now(CLOCK_MONOTONIC);
        if (group->awaited == 0)
            timer_unset(&group->timer);
    }
    member->type->done(member->data, abandoned || !group);
}

void job_group_submit(struct job_group *group, void *data) {
    struct member *member = NEW(struct member);
    *member = (struct member){
        .type = group->type, .data = data, .group = group, .submitted = clock_now(CLOCK_MONOTONIC)};
    TAILQ_INSERT_TAIL(&group->members, member, link);
    group->awaited++;
    if (!timer_is_set(&group->timer))
        timer_set_in(&group->timer, group->type->patience);
    pool_submit(group->pool, run, on_done, member);
}

size_t job_group_awaited(const struct job_group *group) {
    return group->awaited;
}

struct job_group *job_group_new(sd_event *loop, struct pool *pool, const struct job_type *type) {
    struct job_group *group = NEW(struct job_group);
    *group = (struct job_group){.pool = pool, .type = type};
    TAILQ_INIT(&group->members);
    timer_init(&group->timer, loop, find_overdue, group);
    return group;
}

void job_group_free(struct job_group *group) {
    if (!group)
        return;
    struct member *member;
    TAILQ_FOREACH(member, &group->members, link)
    member->group = NULL;
    timer_clear(&group->timer);
    free(group);
}
