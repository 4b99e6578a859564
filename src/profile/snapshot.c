#include "profile/snapshot.h"

const char *const snapshot_state_names[SNAPSHOT_STATE_COUNT] = {
    [SNAPSHOT_STATE_RUNNING] = "running",
    [SNAPSHOT_STATE_SLEEP] = "sleep",
    [SNAPSHOT_STATE_UNINTERRUPTIBLE] = "uninterruptible",
    [SNAPSHOT_STATE_STOPPED] = "stopped",
    [SNAPSHOT_STATE_RUNQUEUE] = "runqueue",
};

struct snapshot *snapshot_new(uint64_t time) {
    struct snapshot *snapshot = NEW(struct snapshot);
    *snapshot = (struct snapshot){.time = time, .references = 1};
    return snapshot;
}

struct snapshot *snapshot_ref(struct snapshot *snapshot) {
    if (snapshot)
        snapshot->references++;
    return snapshot;
}

void snapshot_unref(struct snapshot *snapshot) {
    if (!snapshot || --snapshot->references > 0)
        return;
    VECTOR_FOREACH (thread, &snapshot->threads)
        snapshot_thread_clear(thread);
    VECTOR_FOREACH (stack, &snapshot->stacks)
        snapshot_stack_clear(stack);
    VECTOR_CLEAR(&snapshot->threads);
    VECTOR_CLEAR(&snapshot->stacks);
    free(snapshot);
}

void snapshot_thread_clear(struct snapshot_thread *thread) {
    free(TAKE(thread->process));
    free(TAKE(thread->name));
}

void snapshot_stack_clear(struct snapshot_stack *stack) {
    VECTOR_FOREACH (frame, &stack->frames) {
        free(frame->name);
        free(frame->line);
    }
    VECTOR_CLEAR(&stack->frames);
}

bool snapshot_thread_is_blocked(const struct snapshot_thread *thread) {
    return thread->state != SNAPSHOT_STATE_RUNNING && thread->state != SNAPSHOT_STATE_RUNQUEUE;
}
