#include "snapshot/snapshot_builder.h"

#include <string.h>
#include <xxhash.h>

#include "util/clock.h"
#include "util/compare.h"
#include "util/json_value.h"

/* A spelled stack starts with these. */
enum {
    PROCESS_FRAME,
    THREAD_FRAME,
    FIRST_FRAME
};

struct caught_thread {
    uint32_t pid;
    uint32_t tid;
    bool unread;
    json_t *description;
    json_t *frames; /* one of the builder's stacks */
};

struct snapshot_builder {
    struct stack_namer *namer;
    uint64_t time;
    struct table threads; /* by id */
    struct table stacks;  /* arrays of frames, by hash */
    source_place_list places;
};

static const char *const states[] = {
    [CHARGE_CPU] = "running",
    [CHARGE_SLEEP] = "sleep",
    [CHARGE_UNINTERRUPTIBLE] = "uninterruptible",
    [CHARGE_STOPPED] = "stopped",
    [CHARGE_RUNQUEUE] = "runqueue",
};

struct snapshot_builder *snapshot_builder_new(const struct name_sources *sources,
                                              const struct target_config *config) {
    struct target_config plain = *config;
    plain.processes = PROCESS_FRAME_NAME;
    plain.threads = THREAD_FRAME_NAME;
    struct snapshot_builder *builder = NEW(struct snapshot_builder);
    builder->namer = stack_namer_new(sources, &plain);
    builder->time = clock_now(CLOCK_REALTIME);
    return builder;
}

static void thread_free(void *object) {
    struct caught_thread *thread = object;
    if (thread)
        json_decref(thread->description);
    free(thread);
}

static void stack_free(void *frames) {
    json_decref(frames);
}

void snapshot_builder_free(struct snapshot_builder *builder) {
    if (!builder)
        return;
    stack_namer_free(builder->namer);
    table_clear(&builder->threads, thread_free);
    table_clear(&builder->stacks, stack_free);
    VECTOR_CLEAR(&builder->places);
    free(builder);
}

static json_t *find_or_add_stack(struct snapshot_builder *builder, pid_t pid,
                                 const struct spelled_frame *spelled, size_t count) {
    uint64_t hash = 0;
    for (size_t i = FIRST_FRAME; i < count; i++)
        hash =
            XXH3_64bits_withSeed(spelled[i].name, strlen(spelled[i].name), hash + spelled[i].word);
    json_t *frames = table_get(&builder->stacks, hash);
    if (frames)
        return frames;

    frames = json_array();
    for (size_t i = FIRST_FRAME; i < count; i++) {
        json_t *frame = json_pack("{ss}", "name", spelled[i].name);
        json_array_append_new(frames, frame);
        if (spelled[i].word)
            VECTOR_PUSH(&builder->places,
                        (struct source_place){pid, spelled[i].word, frames, i - FIRST_FRAME});
    }
    table_put(&builder->stacks, hash, frames);
    return frames;
}

void snapshot_builder_add(struct snapshot_builder *builder, const struct thread_report *report,
                          const struct stack_header *stack) {
    unsigned state = report->charge;
    size_t count;
    const struct spelled_frame *spelled = stack_namer_spell(builder->namer, stack, state, &count);
    struct caught_thread *thread = NEW(struct caught_thread);
    *thread = (struct caught_thread){stack->pid, stack->tid, report->flags & REPORT_UNREAD};
    thread->frames = find_or_add_stack(builder, (pid_t)stack->pid, spelled, count);
    thread->description = json_pack("{si si ss ss ss}", "pid", stack->pid, "tid", stack->tid,
                                    "process", spelled[PROCESS_FRAME].name, "name",
                                    spelled[THREAD_FRAME].name, "state", states[state]);
    if (state != CHARGE_CPU && report->blocked > 0)
        json_object_set_new(thread->description,
                            report->flags & REPORT_WAITED_LONGER ? "waited_at_least_us"
                                                                 : "waited_us",
                            json_integer((json_int_t)(report->blocked / NSEC_PER_USEC)));
    if (thread->unread)
        json_object_set_new(thread->description, "unread", json_true());
    thread_free(table_put(&builder->threads, stack->tid, thread));
}

const source_place_list *snapshot_builder_places(const struct snapshot_builder *builder) {
    return &builder->places;
}

static int compare_threads(const void *a, const void *b) {
    const struct caught_thread *first = a;
    const struct caught_thread *second = b;
    return COMPARE(first->pid, second->pid) ?: COMPARE(first->tid, second->tid);
}

json_t *snapshot_builder_finish(struct snapshot_builder *builder) {
    VECTOR(struct caught_thread) sorted = {0};
    VECTOR_RESERVE(&sorted, builder->threads.count);
    const struct caught_thread *caught;
    TABLE_FOREACH (caught, &builder->threads)
        VECTOR_PUSH(&sorted, *caught);
    qsort(sorted.items, sorted.count, sizeof(*sorted.items), compare_threads);

    json_t *threads = json_array();
    json_t *stacks = json_array();
    struct table numbers = {0}; /* JSON integers, by the address of the frames */
    VECTOR_FOREACH (thread, &sorted) {
        json_t *number = json_incref(table_get(&numbers, (uintptr_t)thread->frames));
        if (!number) {
            number = json_integer((json_int_t)json_array_size(stacks));
            table_put(&numbers, (uintptr_t)thread->frames, number);
            json_array_append(stacks, thread->frames);
        }
        json_object_set_new(thread->description, "stack", number);
        json_array_append(threads, thread->description);
    }
    json_t *snapshot = json_pack("{so so so}", "time", json_time(builder->time), "threads", threads,
                                 "stacks", stacks);
    table_clear(&numbers, NULL);
    VECTOR_CLEAR(&sorted);
    snapshot_builder_free(builder);
    return snapshot;
}
