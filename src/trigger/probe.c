#include "trigger/probe.h"

#include <regex.h>

#include "trigger/proc_reader.h"

struct probe {
    struct pool *pool;
    probe_fn done; /* NULL once the owner has let go */
    void *data;
    sd_event *loop;
    bool busy;
    bool has_pattern;
    regex_t pattern;

    /* The pool's, while busy. */
    struct proc_reader reader;
    pid_list pids;
    struct snapshot *snapshot;
    int result;
    double value;
};

struct probe *probe_new(struct pool *pool, const struct condition *condition, probe_fn done,
                        void *data) {
    struct probe *probe = NEW(struct probe);
    *probe =
        (struct probe){pool, done, data, pool_loop(pool), .reader.reading = condition->reading};
    probe->has_pattern = condition->pattern && regcomp(&probe->pattern, condition->pattern,
                                                       REG_EXTENDED | REG_NOSUB) == 0;
    return probe;
}

void probe_free(struct probe *probe) {
    if (!probe)
        return;
    probe->done = NULL;
    if (probe->busy)
        return;
    if (probe->has_pattern)
        regfree(&probe->pattern);
    proc_reader_clear(&probe->reader);
    free(probe);
}

static void on_read(void *data, bool abandoned) {
    struct probe *probe = data;
    probe->busy = false;
    VECTOR_CLEAR(&probe->pids);
    snapshot_unref(TAKE(probe->snapshot));
    if (!probe->done)
        probe_free(probe);
    else if (!abandoned && probe->result != -EAGAIN)
        probe->done(probe->data, probe->result, probe->value);
}

static void read_proc(void *data) {
    struct probe *probe = data;
    probe->result = proc_reader_read(&probe->reader, &probe->pids, &probe->value);
}

static bool has_frame(const struct snapshot_stack *stack, const regex_t *pattern) {
    VECTOR_FOREACH (frame, &stack->frames)
        if (regexec(pattern, frame->name, 0, NULL, 0) == 0)
            return true;
    return false;
}

static void count_waiting(void *data) {
    struct probe *probe = data;
    const struct snapshot *snapshot = probe->snapshot;
    CLEANUP(freep) bool *matches = xcalloc(snapshot->stacks.count, sizeof(*matches));
    for (size_t i = 0; i < snapshot->stacks.count; i++)
        matches[i] = has_frame(&snapshot->stacks.items[i], &probe->pattern);

    probe->value = 0;
    VECTOR_FOREACH (thread, &snapshot->threads)
        probe->value += snapshot_thread_is_blocked(thread) && matches[thread->stack];
}

static void on_snapshot(void *data, struct snapshot *snapshot) {
    struct probe *probe = data;
    probe->snapshot = snapshot_ref(snapshot);
    /* Once the loop has finished, the pool is gone. */
    if (snapshot && sd_event_get_state(probe->loop) != SD_EVENT_FINISHED)
        pool_submit(probe->pool, count_waiting, on_read, probe);
    else
        on_read(probe, true);
}

static void on_deadlocks(void *data, struct snapshot *found) {
    struct probe *probe = data;
    probe->value = found ? (double)found->deadlocks.count : 0;
    on_read(probe, !found);
}

void probe_read(struct probe *probe, struct target *target) {
    if (probe->busy)
        return;
    probe->busy = true;
    if (probe->has_pattern) {
        target_snapshot(target, 0, on_snapshot, probe);
        return;
    }
    if (probe->reader.reading == READING_DEADLOCKS) {
        target_snapshot(target, SNAPSHOT_DEADLOCKS_ONLY, on_deadlocks, probe);
        return;
    }
    probe->pids = roster_pids(target_roster(target));
    probe->reader.with_children = target_config(target)->children;
    pool_submit(probe->pool, read_proc, on_read, probe);
}
