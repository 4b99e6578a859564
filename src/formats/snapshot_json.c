#include "formats/snapshot_json.h"

#include <errno.h>

#include "formats/time_text.h"
#include "util/json_value.h"
#include "util/text.h"

static const char *const wait_keys[] = {
    [SNAPSHOT_WAIT_EXACT] = "waited_us",
    [SNAPSHOT_WAIT_AT_LEAST] = "waited_at_least_us",
};

static json_t *write_thread(const struct snapshot_thread *thread) {
    json_t *json = json_pack("{sI sI ss ss ss}", "pid", (json_int_t)thread->pid, "tid",
                             (json_int_t)thread->tid, "process", thread->process, "name",
                             thread->name, "state", snapshot_state_names[thread->state]);
    if (thread->wait != SNAPSHOT_WAIT_UNKNOWN)
        json_object_set_new(json, wait_keys[thread->wait],
                            json_integer((json_int_t)thread->waited));
    if (thread->unread)
        json_object_set_new(json, "unread", json_true());
    json_object_set_new(json, "stack", json_integer((json_int_t)thread->stack));
    return json;
}

static json_t *write_stack(const struct snapshot_stack *stack) {
    json_t *json = json_array();
    VECTOR_FOREACH (frame, &stack->frames)
        json_array_append_new(json,
                              json_pack("{ss ss*}", "name", frame->name, "line", frame->line));
    return json;
}

json_t *snapshot_to_json(const struct snapshot *snapshot) {
    json_t *threads = json_array();
    VECTOR_FOREACH (thread, &snapshot->threads)
        json_array_append_new(threads, write_thread(thread));
    json_t *stacks = json_array();
    VECTOR_FOREACH (stack, &snapshot->stacks)
        json_array_append_new(stacks, write_stack(stack));
    return json_pack("{so so so}", "time", json_time(snapshot->time), "threads", threads, "stacks",
                     stacks);
}

static int read_stack(const json_t *json, struct snapshot *snapshot, struct error *error) {
    if (!json_is_array(json))
        return error_set(error, -EBADMSG, "a stack is not an array");
    VECTOR_PUSH(&snapshot->stacks, (struct snapshot_stack){0});
    struct snapshot_stack *stack = &snapshot->stacks.items[snapshot->stacks.count - 1];
    for (size_t i = 0; i < json_array_size(json); i++) {
        const char *name;
        const char *line = NULL;
        json_error_t cause;
        if (json_unpack_ex(json_array_get(json, i), &cause, 0, "{ss s?s}", "name", &name, "line",
                           &line) < 0)
            return error_set(error, -EBADMSG, "in a frame: %s", cause.text);
        VECTOR_PUSH(&stack->frames, (struct snapshot_frame){.name = xstrdup(name),
                                                            .line = line ? xstrdup(line) : NULL});
    }
    return 0;
}

static int read_state(const char *name, struct snapshot_thread *thread, struct error *error) {
    for (thread->state = 0; thread->state < SNAPSHOT_STATE_COUNT; thread->state++)
        if (text_equal(name, snapshot_state_names[thread->state]))
            return 0;
    return error_set(error, -EBADMSG, "a thread has an unknown state");
}

static int read_wait(const json_t *json, struct snapshot_thread *thread, struct error *error) {
    for (size_t wait = SNAPSHOT_WAIT_EXACT; wait < COUNT_OF(wait_keys); wait++) {
        const json_t *waited = json_object_get(json, wait_keys[wait]);
        if (!waited)
            continue;
        if (!json_is_integer(waited) || json_integer_value(waited) < 0)
            return error_set(error, -EBADMSG, "a thread's %s is not a duration", wait_keys[wait]);
        thread->wait = wait;
        thread->waited = (uint64_t)json_integer_value(waited);
    }
    return 0;
}

static int read_thread(json_t *json, struct snapshot *snapshot, struct error *error) {
    json_int_t pid;
    json_int_t tid;
    json_int_t stack;
    const char *process;
    const char *name;
    const char *state;
    int unread = false;
    json_error_t cause;
    if (json_unpack_ex(json, &cause, 0, "{sI sI ss ss ss s?b sI}", "pid", &pid, "tid", &tid,
                       "process", &process, "name", &name, "state", &state, "unread", &unread,
                       "stack", &stack) < 0)
        return error_set(error, -EBADMSG, "in a thread: %s", cause.text);
    if ((uint64_t)pid > INT32_MAX || (uint64_t)tid > INT32_MAX)
        return error_set(error, -EBADMSG, "a thread's pid or tid is out of range");
    if ((uint64_t)stack >= snapshot->stacks.count)
        return error_set(error, -EBADMSG, "there is no stack %lld", stack);

    struct snapshot_thread thread = {
        .pid = (uint32_t)pid, .tid = (uint32_t)tid, .unread = unread, .stack = (size_t)stack};
    int r = read_state(state, &thread, error) ?: read_wait(json, &thread, error);
    if (r < 0)
        return r;
    thread.process = xstrdup(process);
    thread.name = xstrdup(name);
    VECTOR_PUSH(&snapshot->threads, thread);
    return 0;
}

int snapshot_from_json(json_t *json, struct snapshot **snapshot, struct error *error) {
    const json_t *threads = json_object_get(json, "threads");
    const json_t *stacks = json_object_get(json, "stacks");
    if (!json_is_array(threads) || !json_is_array(stacks))
        return error_set(error, -EBADMSG, "it lacks its threads or its stacks");
    uint64_t time;
    if (time_parse(json_text_of(json, "time"), (struct time_context){.utc = true}, &time, NULL) < 0)
        return error_set(error, -EBADMSG, "it has no valid time");

    CLEANUP(snapshot_unrefp) struct snapshot *result = snapshot_new(time);
    int r = 0;
    for (size_t i = 0; r == 0 && i < json_array_size(stacks); i++)
        r = read_stack(json_array_get(stacks, i), result, error);
    for (size_t i = 0; r == 0 && i < json_array_size(threads); i++)
        r = read_thread(json_array_get(threads, i), result, error);
    if (r == 0)
        *snapshot = TAKE(result);
    return r;
}
