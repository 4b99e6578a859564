#include "kind/heap/held_stacks.h"

#include <bpf/bpf.h>
#include <string.h>

#include "bpf/abi/heap.h"
#include "util/clock.h"
#include "util/table.h"

enum {
    BATCH = 1024
};

struct held_request {
    uint32_t run; /* 0 if there is none */
    unsigned side;
    uint64_t edge;
};

/* One stack of one run. */
struct account {
    uint64_t key;
    uint32_t run;
    bool in_use;
    uint64_t held;
    uint64_t ended;
    struct stack_header *stack; /* NULL if it was lost */
};

struct ended_holder {
    uint64_t address_space;
    uint64_t time;
    bool has_blocks;
};

struct held_stacks {
    const struct heap_programs *programs;
    const struct control *control;
    struct held_request next[TARGET_SLOTS];

    /* The drain's own while it runs. */
    struct heap_programs maps;
    struct held_request requests[TARGET_SLOTS];
    struct table accounts;      /* by key */
    struct table ended_holders; /* by address space */
    VECTOR(struct block_key) finished;
};

static void account_free(void *object) {
    free(((struct account *)object)->stack);
    free(object);
}

struct held_stacks *held_stacks_new(const struct heap_programs *programs,
                                    const struct control *control) {
    struct held_stacks *held = NEW(struct held_stacks);
    held->programs = programs;
    held->control = control;
    return held;
}

void held_stacks_free(struct held_stacks *held) {
    if (held)
        table_clear(&held->accounts, account_free);
    free(held);
}

void held_stacks_ask(struct held_stacks *held, uint32_t run, unsigned side, uint64_t edge) {
    held->next[TARGET_SLOT(run)] = (struct held_request){run, side, edge};
}

void held_stacks_begin(struct held_stacks *held) {
    held->maps = *held->programs;
    memcpy(held->requests, held->next, sizeof(held->next));
    memset(held->next, 0, sizeof(held->next));
}

static struct account *use_account(struct held_stacks *held, uint32_t run, uint64_t stack_hash) {
    uint64_t key = stack_hash + run;
    struct account *account = table_get(&held->accounts, key);
    if (!account) {
        account = NEW(struct account);
        *account = (struct account){key, run};
        table_put(&held->accounts, key, account);
    }
    account->in_use = true;
    return account;
}

static void note_holder(struct held_stacks *held, const void *key, const void *value) {
    uint32_t run = (uint32_t)((const struct holder *)value)->run;
    if (run != __atomic_load_n(&held->control->targets[TARGET_SLOT(run)].run, __ATOMIC_SEQ_CST)) {
        bpf_map_delete_elem(held->maps.holders_fd, key);
        return;
    }
    struct ended_holder holder = {*(const __u64 *)key,
                                  ((const struct holder *)value)->ended / NSEC_PER_USEC};
    if (holder.time != 0)
        free(table_put(&held->ended_holders, holder.address_space,
                       xmemdup(&holder, sizeof(holder))));
}

static void note_block(struct held_stacks *held, const void *key, const void *value) {
    const struct block_key *place = key;
    const struct held_block *block = value;
    uint32_t run = (uint32_t)block->run;
    if (run != __atomic_load_n(&held->control->targets[TARGET_SLOT(run)].run, __ATOMIC_SEQ_CST)) {
        VECTOR_PUSH(&held->finished, *place);
        return;
    }

    const struct held_request *request = &held->requests[TARGET_SLOT(run)];
    struct ended_holder *holder = table_get(&held->ended_holders, place->address_space);
    struct account *account = use_account(held, run, block->stack_hash);
    if (holder && request->run == run && holder->time < request->edge) {
        account->ended += block->bytes;
        VECTOR_PUSH(&held->finished, *place);
        return;
    }
    account->held += block->bytes;
    if (holder)
        holder->has_blocks = true;
}

static void read_map(struct held_stacks *held, int fd, size_t key_size, size_t value_size,
                     void (*note)(struct held_stacks *, const void *, const void *)) {
    CLEANUP(freep) char *keys = xcalloc(BATCH, key_size);
    CLEANUP(freep) char *values = xcalloc(BATCH, value_size);
    __u32 position = 0;
    int r = 0;
    for (void *from = NULL; r == 0; from = &position) {
        __u32 count = BATCH;
        r = bpf_map_lookup_batch(fd, from, &position, keys, values, &count, NULL);
        for (size_t i = 0; i < count && (r == 0 || r == -ENOENT); i++)
            note(held, keys + i * key_size, values + i * value_size);
    }
}

static void delete_finished(struct held_stacks *held) {
    VECTOR_FOREACH (key, &held->finished)
        bpf_map_delete_elem(held->maps.blocks_fd, key);
    VECTOR_CLEAR(&held->finished);
    const struct ended_holder *holder;
    TABLE_FOREACH (holder, &held->ended_holders)
        if (!holder->has_blocks)
            bpf_map_delete_elem(held->maps.holders_fd, &holder->address_space);
    table_clear(&held->ended_holders, free);
}

void held_stacks_count(struct held_stacks *held) {
    if (!held->maps.on_sample)
        return;
    read_map(held, held->maps.holders_fd, sizeof(__u64), sizeof(struct holder), note_holder);
    read_map(held, held->maps.blocks_fd, sizeof(struct block_key), sizeof(struct held_block),
             note_block);
    delete_finished(held);
}

/* Leaves the code that called the library as the innermost frame. The library can be in a stack
 * twice, with another's operator new in between. */
static void cut_library_frames(struct stack_header *stack) {
    __u64 *words = (__u64 *)(stack + 1);
    size_t cut = 0;
    for (size_t at = 0; at < stack->word_count; at += FRAME_WORDS(words[at]))
        if (FRAME_BINARY_ID(words[at]) == FRAME_BINARY_ID(words[0]))
            cut = at + FRAME_WORDS(words[at]);
    stack->word_count -= (__u16)cut;
    memmove(words, words + cut, stack->word_count * sizeof(*words));
}

static void learn_stacks(struct held_stacks *held, struct raw_sums *raw) {
    VECTOR_FOREACH (sum, &raw->sums) {
        if (sum->charge != CHARGE_ALLOC || sum->stack_at == RAW_SUMS_NO_STACK)
            continue;
        struct stack_header *stack = (struct stack_header *)&raw->storage.items[sum->stack_at];
        if (stack->flags & STACK_IN_HEAP_LIBRARY)
            cut_library_frames(stack);
        struct account *account = use_account(held, sum->run, sum->stack_hash);
        if (!account->stack)
            account->stack = xmemdup(stack, stack_bytes(stack));
    }
}

static void report(const struct held_stacks *held, const struct account *account, unsigned charge,
                   uint64_t bytes, struct raw_sums *raw) {
    const struct held_request *request = &held->requests[TARGET_SLOT(account->run)];
    if (bytes == 0 || request->run != account->run)
        return;
    size_t at = account->stack ? raw_sums_store(raw, account->stack, stack_words(account->stack))
                               : RAW_SUMS_NO_STACK;
    VECTOR_PUSH(&raw->sums,
                (struct sum){account->run, (uint16_t)request->side, (uint16_t)charge, bytes, at});
}

void held_stacks_answer(struct held_stacks *held, struct raw_sums *raw) {
    learn_stacks(held, raw);
    struct table kept = {0};
    struct account *account;
    TABLE_FOREACH (account, &held->accounts) {
        report(held, account, CHARGE_HEAP, account->held, raw);
        report(held, account, CHARGE_HEAP_ENDED, account->ended, raw);
        if (account->in_use) {
            *account = (struct account){account->key, account->run, .stack = account->stack};
            table_put(&kept, account->key, account);
        } else {
            account_free(account);
        }
    }
    table_clear(&held->accounts, NULL);
    held->accounts = kept;
}
