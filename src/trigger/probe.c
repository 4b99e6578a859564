#include "trigger/probe.h"

#include <regex.h>

#include "trigger/proc_reader.h"
#include "util/json_value.h"
#include "util/text.h"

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
    json_t *snapshot;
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
    json_decref(TAKE(probe->snapshot));
    if (!probe->done)
        probe_free(probe);
    else if (!abandoned && probe->result != -EAGAIN)
        probe->done(probe->data, probe->result, probe->value);
}

static void read_proc(void *data) {
    struct probe *probe = data;
    probe->result = proc_reader_read(&probe->reader, &probe->pids, &probe->value);
}

static bool has_frame(const json_t *stack, const regex_t *pattern) {
    for (size_t i = 0; i < json_array_size(stack); i++)
        if (regexec(pattern, json_text_of(json_array_get(stack, i), "name"), 0, NULL, 0) == 0)
            return true;
    return false;
}

static bool is_blocked(const json_t *thread) {
    const char *state = json_text_of(thread, "state");
    return !text_equal(state, "running") && !text_equal(state, "runqueue");
}

static void count_waiting(void *data) {
    struct probe *probe = data;
    const json_t *stacks = json_object_get(probe->snapshot, "stacks");
    const json_t *threads = json_object_get(probe->snapshot, "threads");
    CLEANUP(freep) bool *matches = xcalloc(json_array_size(stacks), sizeof(*matches));
    for (size_t i = 0; i < json_array_size(stacks); i++)
        matches[i] = has_frame(json_array_get(stacks, i), &probe->pattern);

    probe->value = 0;
    for (size_t i = 0; i < json_array_size(threads); i++) {
        const json_t *thread = json_array_get(threads, i);
        probe->value += is_blocked(thread) && matches[(size_t)json_number_of(thread, "stack")];
    }
}

static void on_snapshot(void *data, json_t *snapshot) {
    struct probe *probe = data;
    probe->snapshot = json_incref(snapshot);
    /* Once the loop has finished, the pool is gone. */
    if (snapshot && sd_event_get_state(probe->loop) != SD_EVENT_FINISHED)
        pool_submit(probe->pool, count_waiting, on_read, probe);
    else
        on_read(probe, true);
}

void probe_read(struct probe *probe, struct target *target) {
    if (probe->busy)
        return;
    probe->busy = true;
    if (probe->has_pattern) {
        target_snapshot(target, 0, on_snapshot, probe);
        return;
    }
    probe->pids = roster_pids(target_roster(target));
    probe->reader.with_children = target_config(target)->children;
    pool_submit(probe->pool, read_proc, on_read, probe);
}
