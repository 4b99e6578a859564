#include "sampler/snapshot_draft.h"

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

struct drafted_thread {
    uint32_t pid;
    uint32_t tid;
    bool unread;
    json_t *description;
    json_t *frames; /* one of the draft's stacks */
};

struct snapshot_draft {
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

struct snapshot_draft *snapshot_draft_new(const struct name_sources *sources,
                                          const struct target_config *config) {
    struct target_config plain = *config;
    plain.processes = PROCESS_FRAME_NAME;
    plain.threads = THREAD_FRAME_NAME;
    struct snapshot_draft *draft = NEW(struct snapshot_draft);
    draft->namer = stack_namer_new(sources, &plain);
    draft->time = clock_now(CLOCK_REALTIME);
    return draft;
}

static void thread_free(void *object) {
    struct drafted_thread *thread = object;
    if (thread)
        json_decref(thread->description);
    free(thread);
}

static void stack_free(void *frames) {
    json_decref(frames);
}

void snapshot_draft_free(struct snapshot_draft *draft) {
    if (!draft)
        return;
    stack_namer_free(draft->namer);
    table_clear(&draft->threads, thread_free);
    table_clear(&draft->stacks, stack_free);
    VECTOR_CLEAR(&draft->places);
    free(draft);
}

static json_t *find_or_add_stack(struct snapshot_draft *draft, pid_t pid,
                                 const struct spelled_frame *spelled, size_t count) {
    uint64_t hash = 0;
    for (size_t i = FIRST_FRAME; i < count; i++)
        hash =
            XXH3_64bits_withSeed(spelled[i].name, strlen(spelled[i].name), hash + spelled[i].word);
    json_t *frames = table_get(&draft->stacks, hash);
    if (frames)
        return frames;

    frames = json_array();
    for (size_t i = FIRST_FRAME; i < count; i++) {
        json_t *frame = json_pack("{ss}", "name", spelled[i].name);
        json_array_append_new(frames, frame);
        if (spelled[i].word)
            VECTOR_PUSH(&draft->places, (struct source_place){pid, spelled[i].word, frame});
    }
    table_put(&draft->stacks, hash, frames);
    return frames;
}

void snapshot_draft_add(struct snapshot_draft *draft, const struct sum *sum,
                        const struct stack_header *stack) {
    const struct drafted_thread *known = table_get(&draft->threads, stack->tid);
    if (known && (!known->unread || sum->side & SUM_UNREAD))
        return;

    enum charge state = sum->charge & ~CHARGE_SNAPSHOT;
    size_t count;
    const struct spelled_frame *spelled = stack_namer_spell(draft->namer, stack, state, &count);
    struct drafted_thread *thread = NEW(struct drafted_thread);
    *thread = (struct drafted_thread){stack->pid, stack->tid, sum->side & SUM_UNREAD};
    thread->frames = find_or_add_stack(draft, (pid_t)stack->pid, spelled, count);
    thread->description = json_pack("{si si ss ss ss}", "pid", stack->pid, "tid", stack->tid,
                                    "process", spelled[PROCESS_FRAME].name, "name",
                                    spelled[THREAD_FRAME].name, "state", states[state]);
    if (state != CHARGE_CPU && sum->weight > 0)
        json_object_set_new(thread->description,
                            sum->side & SUM_WAITED_LONGER ? "waited_at_least_us" : "waited_us",
                            json_integer((json_int_t)(sum->weight / NSEC_PER_USEC)));
    if (thread->unread)
        json_object_set_new(thread->description, "unread", json_true());
    thread_free(table_put(&draft->threads, stack->tid, thread));
}

const source_place_list *snapshot_draft_places(const struct snapshot_draft *draft) {
    return &draft->places;
}

static int compare_threads(const void *a, const void *b) {
    const struct drafted_thread *first = a;
    const struct drafted_thread *second = b;
    return COMPARE(first->pid, second->pid) ?: COMPARE(first->tid, second->tid);
}

json_t *snapshot_draft_finish(struct snapshot_draft *draft) {
    VECTOR(struct drafted_thread) sorted = {0};
    VECTOR_RESERVE(&sorted, draft->threads.count);
    const struct drafted_thread *drafted;
    TABLE_FOREACH (drafted, &draft->threads)
        VECTOR_PUSH(&sorted, *drafted);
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
    json_t *snapshot = json_pack("{so so so}", "time", json_time(draft->time), "threads", threads,
                                 "stacks", stacks);
    table_clear(&numbers, NULL);
    VECTOR_CLEAR(&sorted);
    snapshot_draft_free(draft);
    return snapshot;
}
