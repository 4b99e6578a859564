#include "sampler/finder.h"

#include <string.h>
#include <sys/queue.h>

#include "sampler/mapped_files.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/timer.h"

enum {
    MAX_RUNNING = 2,
    MAX_PENDING_BINARIES = 96,
    /* Reading a list of mappings holds its owner's mmap_lock. After one, a process is left alone
     * for this many times as long. */
    REST_FACTOR = 100,
};

#define STUCK_TIME (100 * USEC_PER_MSEC)
#define RETRY_TIME (10 * USEC_PER_MSEC)

enum visit_state {
    VISIT_WAITING,
    VISIT_RUNNING,
    VISIT_STUCK,
    VISIT_RESTING
};

struct visit {
    struct finder *finder;
    enum visit_state state;
    struct file_search search; /* the job's own while it runs */
    uint64_t started;
    uint64_t list_again_at;
    uint64_t image; /* 0 unless the process is being prepared */
    bool wants_list;
    struct event wanted; /* with a start of 0 if there is none */
    TAILQ_ENTRY(visit) link;
};

TAILQ_HEAD(visit_list, visit);

struct finder {
    struct pool *pool;
    struct library *library;
    struct runtimes *runtimes;
    int identify_fd;
    struct table visits; /* by PID */
    struct visit_list lists[VISIT_RESTING + 1];
    size_t running;
    struct table known;
    struct timer timer;
    bool denial_reported;
};

static void move(struct visit *visit, enum visit_state state) {
    struct finder *finder = visit->finder;
    finder->running += (state == VISIT_RUNNING) - (visit->state == VISIT_RUNNING);
    TAILQ_REMOVE(&finder->lists[visit->state], visit, link);
    TAILQ_INSERT_TAIL(&finder->lists[state], visit, link);
    visit->state = state;
}

static void report_denial(struct finder *finder, const struct file_search *search) {
    if (search->denial == 0 || finder->denial_reported)
        return;
    finder->denial_reported = true;
    log_warning("cannot open the binaries of process %d, so its stacks will be truncated: %s; that "
                "takes CAP_CHECKPOINT_RESTORE, CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH",
                search->pid, strerror(-search->denial));
}

static void run_search(void *data) {
    file_search_run(&((struct visit *)data)->search);
}

static void advance(void *data);

static void on_searched(void *data, bool abandoned) {
    struct visit *visit = data;
    struct finder *finder = visit->finder;
    if (abandoned) {
        file_search_clear(&visit->search);
        visit->state = VISIT_RESTING;
        return;
    }

    report_denial(finder, &visit->search);
    VECTOR_FOREACH (file, &visit->search.files)
        library_add(finder->library, file);
    VECTOR_FOREACH (mark, &visit->search.marks)
        table_put(&finder->known, *mark, finder);
    if (visit->search.has_runtime && visit->image && !visit->wants_list)
        runtimes_notice(finder->runtimes, visit->search.pid, visit->image);
    if (!visit->wants_list && !visit->search.unfinished)
        visit->image = 0;
    uint64_t now = clock_now(CLOCK_MONOTONIC);
    if (visit->search.all && visit->state == VISIT_RUNNING)
        visit->list_again_at = now + (now - visit->started) * REST_FACTOR;
    else if (visit->search.all)
        visit->list_again_at = now + STUCK_TIME * REST_FACTOR;
    visit->wants_list |= visit->search.unfinished;
    file_search_clear(&visit->search);

    move(visit, visit->wants_list || visit->wanted.start ? VISIT_WAITING : VISIT_RESTING);
    advance(finder);
}

static void start(struct finder *finder, struct visit *visit, uint64_t now) {
    visit->search = (struct file_search){
        .identify_fd = finder->identify_fd,
        .pid = visit->search.pid,
        .tid = (pid_t)visit->wanted.tid,
        .start = visit->wanted.start,
        .end = visit->wanted.end,
        /* One unknown binary seldom comes alone. */
        .all = visit->wants_list || now >= visit->list_again_at,
    };
    if (visit->search.all)
        visit->search.known = table_copy(&finder->known);
    visit->wanted = (struct event){0};
    visit->wants_list = false;
    visit->started = now;
    move(visit, VISIT_RUNNING);
    pool_submit(finder->pool, run_search, on_searched, visit);
}

static void advance(void *data) {
    struct finder *finder = data;
    uint64_t now = clock_now(CLOCK_MONOTONIC);
    struct visit *visit;
    while ((visit = TAILQ_FIRST(&finder->lists[VISIT_RUNNING])) &&
           now - visit->started > STUCK_TIME)
        move(visit, VISIT_STUCK);
    while ((visit = TAILQ_FIRST(&finder->lists[VISIT_RESTING])) && now > visit->list_again_at) {
        TAILQ_REMOVE(&finder->lists[VISIT_RESTING], visit, link);
        free(table_remove(&finder->visits, (uint64_t)visit->search.pid));
    }
    while ((visit = TAILQ_FIRST(&finder->lists[VISIT_WAITING])) && finder->running < MAX_RUNNING &&
           library_pending(finder->library) < MAX_PENDING_BINARIES)
        start(finder, visit, now);
    if (!finder_is_idle(finder))
        timer_set_in(&finder->timer, RETRY_TIME);
}

struct finder *finder_new(sd_event *loop, struct pool *pool, struct programs *programs,
                          struct library *library, struct runtimes *runtimes) {
    struct finder *finder = NEW(struct finder);
    finder->pool = pool;
    finder->library = library;
    finder->runtimes = runtimes;
    finder->identify_fd = programs->identify_fd;
    for (size_t i = 0; i < COUNT_OF(finder->lists); i++)
        TAILQ_INIT(&finder->lists[i]);
    timer_init(&finder->timer, loop, advance, finder);
    return finder;
}

static void visit_free(void *object) {
    struct visit *visit = object;
    /* Any other is still in the hands of a stuck thread. */
    if (visit->state == VISIT_WAITING || visit->state == VISIT_RESTING)
        free(visit);
}

void finder_free(struct finder *finder) {
    if (!finder)
        return;
    timer_clear(&finder->timer);
    table_clear(&finder->visits, visit_free);
    table_clear(&finder->known, NULL);
    free(finder);
}

static struct visit *queue_visit(struct finder *finder, pid_t pid) {
    struct visit *visit = table_get(&finder->visits, (uint64_t)pid);
    if (!visit) {
        visit = NEW(struct visit);
        *visit = (struct visit){.finder = finder, .state = VISIT_WAITING, .search.pid = pid};
        TAILQ_INSERT_TAIL(&finder->lists[VISIT_WAITING], visit, link);
        table_put(&finder->visits, (uint64_t)pid, visit);
    } else if (visit->state == VISIT_RESTING) {
        move(visit, VISIT_WAITING);
    }
    return visit;
}

void finder_visit(struct finder *finder, pid_t pid, uint64_t image) {
    struct visit *visit = queue_visit(finder, pid);
    visit->wants_list = true;
    visit->image = image;
    advance(finder);
}

void finder_fetch(struct finder *finder, const struct event *event) {
    queue_visit(finder, (pid_t)event->pid)->wanted = *event;
    advance(finder);
}

void finder_forget(struct finder *finder) {
    table_clear(&finder->known, NULL);
}

bool finder_is_idle(const struct finder *finder) {
    return finder->running == 0 && TAILQ_EMPTY(&finder->lists[VISIT_WAITING]);
}
