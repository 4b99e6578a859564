#include "kernel/raw_sums.h"

#include <bpf/bpf.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "util/failpoint.h"

void raw_sums_clear(struct raw_sums *raw) {
    VECTOR_CLEAR(&raw->sums);
    VECTOR_CLEAR(&raw->dates);
    VECTOR_CLEAR(&raw->threads);
    VECTOR_CLEAR(&raw->storage);
}

size_t raw_sums_store(struct raw_sums *raw, const struct stack_header *header, const __u64 *words) {
    size_t at = raw->storage.count;
    size_t length = stack_bytes(header) / sizeof(uint64_t);
    VECTOR_RESERVE(&raw->storage, length);
    struct stack_header *copy = memcpy(&raw->storage.items[at], header, sizeof(*header));
    memcpy(copy + 1, words, header->word_count * sizeof(*words));
    raw->storage.count += length;
    return at;
}

void raw_sums_add_date(struct raw_sums *raw, struct sum *sum, struct raw_date date) {
    date.next = sum->dates;
    VECTOR_PUSH(&raw->dates, date);
    sum->dates = (uint32_t)raw->dates.count;
}

void raw_sums_add_thread(struct raw_sums *raw, const struct thread_report *report,
                         const struct stack_header *stack) {
    size_t at = raw_sums_store(raw, stack, stack_words(stack));
    VECTOR_PUSH(&raw->threads, (struct raw_thread){.report = *report, .stack_at = at});
}

const struct stack_header *raw_sums_next_stack(const struct raw_sums *raw, size_t *position) {
    while (*position < raw->sums.count + raw->threads.count) {
        size_t i = (*position)++;
        size_t at = i < raw->sums.count ? raw->sums.items[i].stack_at
                                        : raw->threads.items[i - raw->sums.count].stack_at;
        if (at != RAW_SUMS_NO_STACK)
            return raw_sums_stack(raw, at);
    }
    return NULL;
}

void raw_sums_absorb(struct raw_sums *raw, struct raw_sums *other) {
    VECTOR_FOREACH (sum, &other->sums) {
        if (sum->stack_at != RAW_SUMS_NO_STACK) {
            const struct stack_header *stack = raw_sums_stack(other, sum->stack_at);
            sum->stack_at = raw_sums_store(raw, stack, stack_words(stack));
        }
        const struct raw_date *date = raw_sums_date(other, sum->dates);
        for (sum->dates = 0; date; date = raw_sums_date(other, date->next))
            raw_sums_add_date(raw, sum, *date);
        VECTOR_PUSH(&raw->sums, *sum);
    }
    VECTOR_FOREACH (thread, &other->threads)
        raw_sums_add_thread(raw, &thread->report, raw_sums_stack(other, thread->stack_at));
    raw_sums_clear(other);
}

/* One buffer that is being emptied. */
struct drain {
    struct raw_sums *raw;
    const struct programs *programs;
    unsigned buffer;
    const struct buffer_state *state;
    uint32_t *sum_of_counter; /* by its number: the place in raw->sums, plus one */
};

static void add_counter(struct drain *drain, const struct counter_key *key,
                        const struct counter *counter, const struct stack_block *blocks) {
    const struct stack_block *block = &blocks[counter->stack_at / STACK_BLOCK_SIZE];
    const struct stack_header *header =
        (const struct stack_header *)&block->bytes[counter->stack_at % STACK_BLOCK_SIZE];
    struct sum sum = {.run = key->run,
                      .side = key->side,
                      .charge = key->charge,
                      .weight = counter->weight,
                      .stack_at = raw_sums_store(drain->raw, header, stack_words(header)),
                      .stack_hash = key->stack_hash,
                      .waker = key->waker};
    VECTOR_PUSH(&drain->raw->sums, sum);
    drain->sum_of_counter[counter->number] = (uint32_t)drain->raw->sums.count;
}

static int take_counters(struct drain *drain, const struct stack_block *blocks) {
    enum {
        BATCH = 1024
    };
    struct counter_key keys[BATCH];
    struct counter counters[BATCH];
    int fd = drain->programs->counters_fd[drain->buffer];
    __u32 position = 0;
    for (void *from = NULL;; from = &position) {
        __u32 count = BATCH;
        int r = bpf_map_lookup_and_delete_batch(fd, from, &position, keys, counters, &count, NULL);
        if (r < 0 && r != -ENOENT)
            return r;
        for (__u32 i = 0; i < count; i++)
            add_counter(drain, &keys[i], &counters[i], blocks);
        if (r == -ENOENT)
            return 0;
    }
}

/* Arrays are mapped only meanwhile, so that they do not count twice as the daemon's memory. */
static int take_stacks(struct drain *drain) {
    size_t count = drain->programs->settings.block_count;
    size_t size = 2 * count * sizeof(struct stack_block);
    struct stack_block *blocks =
        mmap(NULL, size, PROT_READ, MAP_SHARED, drain->programs->stack_blocks_fd, 0);
    if (blocks == MAP_FAILED)
        return negative_errno();
    int r = take_counters(drain, &blocks[drain->buffer * count]);
    munmap(blocks, size);
    return r;
}

/* Goes backwards, so that each list is in order. If this fails, only the dates are lost. */
static void take_marks(struct drain *drain) {
    size_t count = (size_t)MARKS_PER_COUNTER * drain->programs->settings.counter_count;
    size_t size = 2 * count * sizeof(struct mark);
    struct mark *marks = mmap(NULL, size, PROT_READ, MAP_SHARED, drain->programs->marks_fd, 0);
    if (marks == MAP_FAILED)
        return;
    for (size_t i = MIN(drain->state->marks_used, count); i-- > 0;) {
        const struct mark *mark = &marks[drain->buffer * count + i];
        uint32_t place = drain->sum_of_counter[mark->counter];
        struct raw_date date = {
            .time = mark->time, .weight = mark->weight, .is_span = mark->is_span};
        if (place)
            raw_sums_add_date(drain->raw, &drain->raw->sums.items[place - 1], date);
    }
    munmap(marks, size);
}

static int take_sums(struct raw_sums *raw, const struct programs *programs, unsigned buffer) {
    const struct buffer_state *state = &programs->control->buffers[buffer];
    CLEANUP(freep) uint32_t *sum_of_counter = xcalloc(state->counters_used, sizeof(uint32_t));
    struct drain drain = {raw, programs, buffer, state, sum_of_counter};
    int r = take_stacks(&drain);
    if (r >= 0 && state->marks_used > 0)
        take_marks(&drain);
    return r;
}

static void take_losses(struct raw_sums *raw, const struct buffer_state *state) {
    for (uint32_t slot = 0; slot < TARGET_SLOTS; slot++)
        for (uint16_t side = 0; side < 2; side++)
            for (uint16_t charge = 0; charge < (uint16_t)CHARGES; charge++)
                if (state->lost[slot][side][charge])
                    VECTOR_PUSH(&raw->sums,
                                (struct sum){slot, side, charge, state->lost[slot][side][charge],
                                             RAW_SUMS_NO_STACK, .waker = WAKER_LOST});
}

int raw_sums_drain(struct raw_sums *raw, const struct programs *programs) {
    struct control *control = programs->control;
    unsigned buffer = __atomic_fetch_xor(&control->active_buffer, 1, __ATOMIC_SEQ_CST) & 1;
    struct buffer_state *state = &control->buffers[buffer];

    int r = failpoint("drain");
    if (r >= 0)
        r = programs_wait_for_hooks(programs);
    if (r >= 0 && state->counters_used > 0)
        r = take_sums(raw, programs, buffer);
    if (r < 0)
        return r;
    take_losses(raw, state);
    memset(state, 0, sizeof(*state));
    return 0;
}
