#include "kind/heap/probes.h"

#include <sys/queue.h>

#include "kind/heap/advice.h"
#include "kind/heap/heap_library.h"
#include "kind/heap/probe_set.h"
#include "naming/mapped_files.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/text.h"
#include "util/timer.h"

#define LOADING_TIME (500 * USEC_PER_MSEC)
#define INDEX_POLL (5 * USEC_PER_MSEC)
#define LIBRARY_FILES HEAP_LIBRARY_NAME "*"
#define ALLOCATOR_FILES "@(" HEAP_LIBRARY_NAME "|libc[.-]|ld-musl|lib*malloc)*"

enum {
    MAX_SETS = 256
};

struct heap_target {
    uint32_t id;
    bool uprobes;
    struct heap_advice advice; /* unless it has uprobes */
};

struct examination {
    struct heap_probes *probes;
    uint32_t target; /* 0 for the daemon's own copy of the library */
    uint64_t due;    /* 0 for at once */
    struct file_search search;
    STAILQ_ENTRY(examination) link;
};

struct attachment {
    struct heap_probes *probes;
    struct heap_programs programs;
    struct probe_set set; /* the job's own while it is busy */
    bool busy;
    bool checking; /* another job is looking at its first file */
    uint64_t check_at;
    _Atomic bool is_stale; /* either job found that file overwritten */
    bool retired;
    unsigned next_rate;
    int result;
    struct error error;
};

struct heap_probes {
    struct pool *pool;
    const struct heap_programs *programs;
    int identify_fd;
    struct binary_registry *registry;
    unsigned rate;
    char *own_library; /* set once it has been looked for */
    bool has_failed;

    struct heap_target targets[TARGET_SLOTS];
    STAILQ_HEAD(, examination) waiting;
    size_t urgent_examinations;
    struct timer waiting_timer;
    VECTOR(struct attachment *) attachments;
    struct timer advance_timer;
};

/* Attaching */

static void advance(void *data);

static void report_failure(struct attachment *attachment) {
    if (attachment->result == -ESRCH)
        return;
    attachment->probes->has_failed = true;
    log_error("cannot profile the heap of %s: %s", attachment->set.name, attachment->error.text);
}

static void attachment_free(void *data) {
    probe_set_clear(&((struct attachment *)data)->set);
    free(data);
}

static void run_check(void *data) {
    struct attachment *attachment = data;
    if (probe_set_is_stale(&attachment->set))
        attachment->is_stale = true;
}

static void on_checked(void *data, bool abandoned) {
    struct attachment *attachment = data;
    attachment->checking = false;
    if (!abandoned && attachment->is_stale)
        advance(attachment->probes);
}

static void check_if_due(struct attachment *attachment) {
    uint64_t now = clock_now(CLOCK_MONOTONIC);
    if (attachment->checking || now < attachment->check_at)
        return;
    attachment->checking = true;
    attachment->check_at = now + USEC_PER_SEC;
    pool_submit(attachment->probes->pool, run_check, on_checked, attachment);
}

static void run_attachment(void *data) {
    struct attachment *attachment = data;
    if (attachment->next_rate != 0)
        run_check(attachment);
    if (attachment->is_stale)
        attachment->next_rate = 0;
    attachment->result = probe_set_apply(&attachment->set, &attachment->programs,
                                         attachment->next_rate, &attachment->error);
}

static void on_attached(void *data, bool abandoned) {
    struct attachment *attachment = data;
    attachment->busy = false;
    if (abandoned)
        return;
    if (attachment->result < 0)
        report_failure(attachment);
    advance(attachment->probes);
}

static unsigned wanted_rate(const struct attachment *attachment) {
    return attachment->retired ? 0 : attachment->probes->rate;
}

static bool is_settled(const struct attachment *attachment) {
    return !attachment->busy &&
           (attachment->result < 0 || attachment->set.rate == wanted_rate(attachment));
}

static void start_attachment(struct heap_probes *probes, struct attachment *attachment) {
    int r = attachment->set.has_sites
                ? 0
                : probe_set_find_sites(&attachment->set, probes->registry, &attachment->error);
    if (r == -EAGAIN) {
        timer_set_in(&probes->advance_timer, INDEX_POLL);
    } else if (r < 0) {
        attachment->result = r;
        report_failure(attachment);
    } else {
        attachment->busy = true;
        attachment->next_rate = wanted_rate(attachment);
        pool_submit(probes->pool, run_attachment, on_attached, attachment);
    }
}

static void retire_if_stale(struct attachment *attachment) {
    if (attachment->retired || !attachment->is_stale)
        return;
    attachment->retired = true;
    log_warning("cannot go on profiling the heap of %s: the file has been written to. Programs "
                "that start from now on are profiled",
                attachment->set.name);
}

static void advance(void *data) {
    struct heap_probes *probes = data;
    for (size_t i = probes->attachments.count; i-- > 0;) {
        struct attachment *attachment = probes->attachments.items[i];
        if (attachment->busy)
            continue;
        retire_if_stale(attachment);
        if (!is_settled(attachment)) {
            start_attachment(probes, attachment);
        } else if (!attachment->retired) {
            check_if_due(attachment);
        } else if (!attachment->checking) {
            pool_dispose(probes->pool, attachment_free, attachment);
            VECTOR_SWAP_REMOVE(&probes->attachments, i);
        }
    }
    for (size_t i = 0; i < TARGET_SLOTS; i++)
        heap_advice_check_users(&probes->targets[i].advice, probes->registry);
    if (probes->rate && !timer_is_set(&probes->advance_timer))
        timer_set_in(&probes->advance_timer, USEC_PER_SEC);
}

/* Takes `name`. A set is known by its process and its first file. */
static void attach_to(struct heap_probes *probes, pid_t pid, char *name, struct mapped_file *files,
                      size_t count) {
    bool is_known = false;
    VECTOR_FOREACH (known, &probes->attachments)
        is_known |= (*known)->set.pid == pid &&
                    memcmp(&(*known)->set.files.items[0].key, &files->key, sizeof(files->key)) == 0;
    if (!is_known && probes->attachments.count >= MAX_SETS)
        log_warning("cannot profile the heap of %s: %d others have probes already", name, MAX_SETS);
    if (is_known || probes->attachments.count >= MAX_SETS) {
        free(name);
        return;
    }
    struct attachment *attachment = NEW(struct attachment);
    *attachment = (struct attachment){probes, *probes->programs, {pid, name}};
    for (size_t i = 0; i < count; i++)
        probe_set_add_file(&attachment->set, probes->registry, &files[i]);
    VECTOR_PUSH(&probes->attachments, attachment);
    advance(probes);
}

/* Examining */

static bool attach_to_library(struct heap_probes *probes, struct file_search *search) {
    VECTOR_FOREACH (file, &search->files) {
        if (!text_after(basename(file->path), HEAP_LIBRARY_NAME))
            continue;
        attach_to(probes, PROBE_EVERY_PROCESS, xasprintf("the users of %s", file->path), file, 1);
        return true;
    }
    return false;
}

static void conclude(struct heap_probes *probes, struct heap_target *target,
                     struct file_search *search, bool has_library) {
    if (!target->uprobes)
        heap_advice_conclude(&target->advice, probes->registry, search, has_library);
    else if (!has_library && search->files.count > 0)
        attach_to(probes, search->pid, xasprintf("process %d", search->pid), search->files.items,
                  search->files.count);
}

static void examination_free(struct examination *examination, struct pool *pool) {
    file_search_dispose(&examination->search, pool);
    free(examination);
}

static void run_examination(void *data) {
    file_search_run(&((struct examination *)data)->search);
}

static void on_examined(void *data, bool abandoned) {
    struct examination *examination = data;
    if (!abandoned) {
        struct heap_probes *probes = examination->probes;
        struct heap_target *target = &probes->targets[TARGET_SLOT(examination->target)];
        bool has_library = attach_to_library(probes, &examination->search);
        probes->urgent_examinations -= examination->due == 0;
        if (examination->target != 0 && target->id == examination->target)
            conclude(probes, target, &examination->search, has_library);
    }
    examination_free(examination, abandoned ? NULL : examination->probes->pool);
}

static void start_due_examinations(void *data) {
    struct heap_probes *probes = data;
    struct examination *first;
    while ((first = STAILQ_FIRST(&probes->waiting)) && first->due <= clock_now(CLOCK_MONOTONIC)) {
        STAILQ_REMOVE_HEAD(&probes->waiting, link);
        pool_submit(probes->pool, run_examination, on_examined, first);
    }
    if (first)
        timer_set_at(&probes->waiting_timer, first->due);
}

static void examine(struct heap_probes *probes, uint32_t target, struct file_search search,
                    bool is_starting) {
    struct examination *examination = NEW(struct examination);
    *examination = (struct examination){probes, target, .search = search};
    examination->search.identify_fd = probes->identify_fd;
    if (is_starting) {
        examination->due = clock_now(CLOCK_MONOTONIC) + LOADING_TIME;
        STAILQ_INSERT_TAIL(&probes->waiting, examination, link);
        start_due_examinations(probes);
    } else {
        probes->urgent_examinations++;
        pool_submit(probes->pool, run_examination, on_examined, examination);
    }
}

void heap_probes_examine(struct heap_probes *probes, pid_t pid, uint32_t id,
                         const struct target_config *config, bool is_starting) {
    if (!probes->own_library)
        return;
    struct heap_target *target = &probes->targets[TARGET_SLOT(id)];
    if (target->id != id) {
        heap_advice_clear(&target->advice);
        *target = (struct heap_target){id, config->heap_uprobes, {probes->own_library}};
        snprintf(target->advice.target, sizeof(target->advice.target), "%s", config->name);
    }
    if (!target->uprobes)
        heap_advice_await(&target->advice);
    examine(probes, id,
            (struct file_search){.pid = pid,
                                 .link = "exe",
                                 .all = true,
                                 .names = target->uprobes ? ALLOCATOR_FILES : LIBRARY_FILES},
            is_starting);
}

/* The library's rate at or just finer than this. The kernel thins its samples the rest of the way.
 */
static unsigned rate_for(uint64_t heap_sample) {
    unsigned rate = HEAP_FINEST_RATE;
    while (rate < HEAP_COARSEST_RATE && heap_sample >> (rate + 1) != 0)
        rate++;
    return rate;
}

void heap_probes_want(struct heap_probes *probes, uint64_t heap_sample) {
    if (!probes->programs->on_sample)
        return;
    probes->rate = heap_sample ? rate_for(heap_sample) : 0;
    if (!probes->own_library) {
        probes->own_library = heap_library_path();
        examine(probes, 0, (struct file_search){.pid = getpid(), .link = probes->own_library},
                false);
    }
    timer_set_in(&probes->advance_timer, 0); /* not now: target samplers are freed after the pool */
}

bool heap_probes_are_settled(const struct heap_probes *probes) {
    VECTOR_FOREACH (attachment, &probes->attachments)
        if (!is_settled(*attachment))
            return false;
    return probes->urgent_examinations == 0;
}

bool heap_probes_have_failed(const struct heap_probes *probes) {
    return probes->has_failed;
}

struct heap_probes *heap_probes_new(struct pool *pool, const struct heap_programs *programs,
                                    int identify_fd, struct binary_registry *registry) {
    struct heap_probes *probes = NEW(struct heap_probes);
    *probes = (struct heap_probes){pool, programs, identify_fd, registry};
    STAILQ_INIT(&probes->waiting);
    timer_init(&probes->waiting_timer, pool_loop(pool), start_due_examinations, probes);
    timer_init(&probes->advance_timer, pool_loop(pool), advance, probes);
    return probes;
}

void heap_probes_free(struct heap_probes *probes) {
    if (!probes)
        return;
    timer_clear(&probes->waiting_timer);
    timer_clear(&probes->advance_timer);
    for (struct examination *first; (first = STAILQ_FIRST(&probes->waiting));) {
        STAILQ_REMOVE_HEAD(&probes->waiting, link);
        examination_free(first, NULL);
    }
    VECTOR_FOREACH (attachment, &probes->attachments)
        if (!(*attachment)->busy && !(*attachment)->checking) /* else a stuck thread has it */
            attachment_free(*attachment);
    VECTOR_CLEAR(&probes->attachments);
    for (size_t i = 0; i < TARGET_SLOTS; i++)
        heap_advice_clear(&probes->targets[i].advice);
    free(probes->own_library);
    free(probes);
}
