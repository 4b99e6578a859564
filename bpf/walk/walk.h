/* Walks a thread's stack: the current thread's, or from outside that of one which is not running.
 */
#pragma once

#include "bpf/arch/x86_64/registers.h"
#include "bpf/runtime/hotspot/hotspot.h"
#include "bpf/walk/mapping.h"
#include "bpf/walk/rules.h"

#define WALK_MAPPINGS 8
#define WALK_CHUNK_WORDS 64
#define WALK_CHUNK_SIZE (WALK_CHUNK_WORDS * sizeof(__u64))

/* Too large for the BPF stack, and better off it: the verifier does not track values in maps. */
struct walk {
    __u64 hash; /* of the words so far */
    __u32 frames_left;
    __u32 word_limit;
    __u32 borrowed;
    struct unwind_state state;
    union rule_words rule;

    /* The mappings met lately, and the piece of memory read last. */
    __u64 mappings_stamp;
    __u32 mappings_found;
    struct mapping mappings[WALK_MAPPINGS];
    __u64 chunk_at;
    __u64 chunk[WALK_CHUNK_WORDS];

    struct user_registers registers;
    struct mapping_query query;
    struct java_walk java;
    struct wait_report report; /* for iterators */
    struct stack stack;
};

/* Programs interrupt each other, so each has a walk of its own. */
enum walker {
    WALKER_SAMPLE,
    WALKER_SCHEDULER,
    WALKERS,
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, WALKERS);
    __type(key, __u32);
    __type(value, struct walk);
} walks SEC(".maps");

static __always_inline struct walk *walk_for(__u32 walker) {
    return bpf_map_lookup_elem(&walks, &walker);
}

/* The verifier must see the very register that is used as an index being checked. */
#define BOUNDED(index, limit)                                                                      \
    ({                                                                                             \
        __asm__ volatile("" : "+r"(index));                                                        \
        (index) < (limit);                                                                         \
    })

static __always_inline void walk_push(struct walk *walk, __u64 word) {
    __u64 at = walk->stack.header.word_count;
    if (!BOUNDED(at, STACK_MAX_WORDS))
        return;
    walk->stack.words[at] = word;
    walk->stack.header.word_count = at + 1;
    walk->hash = hash_mix(walk->hash, word);
}

/* Frames */

/* Returns the place in walk->mappings of the one that holds `address`, or -1. */
__noinline int walk_find_mapping(struct walk *walk, __u64 address) {
    if (!walk)
        return -1;
    for (__u32 i = 0; i < WALK_MAPPINGS && i < walk->mappings_found; i++)
        if (address - walk->mappings[i].start < walk->mappings[i].end - walk->mappings[i].start)
            return (int)i;

    walk->query.address = address;
    if (!mapping_find(&walk->query))
        return -1;
    __u32 place = walk->mappings_found++ % WALK_MAPPINGS;
    walk->mappings[place] = walk->query.result;
    return (int)place;
}

/* What walk_enter_frame returns, besides true and false, for a frame that it leaves to the JVM. */
#define FRAME_IS_JAVA 2

/* Records the current frame, and puts its rule in walk->rule. */
__noinline int walk_enter_frame(struct walk *walk) {
    if (!walk || walk->frames_left == 0 || walk->stack.header.word_count + 2U > walk->word_limit)
        return false;
    walk->frames_left--;

    __u64 address = unwind_frame_address(&walk->state);
    int place = walk_find_mapping(walk, address);
    if (place < 0)
        return false;
    struct mapping *mapping = &walk->mappings[place & (WALK_MAPPINGS - 1)];

    if (!mapping->binary) {
        if (java_owns(&walk->java, walk->stack.header.image, address))
            return FRAME_IS_JAVA;
        walk_push(walk, FRAME_IN_RUNTIME(RUNTIME_PERF_MAP, 0, address));
        walk_push(walk, 0);
        walk->stack.header.flags |= STACK_HAS_RUNTIME;
        walk->rule.rule.kind = UNWIND_UNKNOWN;
        return true;
    }

    __u64 frame = FRAME_IN_BINARY(mapping->binary, address - mapping->start + mapping->file_offset);
    walk_push(walk, frame);
    if (mapping->state == BINARY_READY)
        return table_find_rule(&mapping->table, frame, &walk->rule, !walk->state.exact);
    walk->mappings_stamp = 0;
    if (mapping->state != BINARY_UNUSABLE)
        walk->stack.header.flags |= STACK_AWAITS_TABLE;
    return false;
}

/* Memory */

struct walk_context {
    struct walk *walk;
    struct task_struct *task; /* only when walking from outside */
};

static __always_inline bool copy_memory(void *to, __u32 size, __u64 from,
                                        struct task_struct *other) {
    return (other ? bpf_copy_from_user_task(to, size, (void *)from, other, 0)
                  : bpf_probe_read_user(to, size, (void *)from)) == 0;
}

/* A chunk never crosses a page, so it is readable whenever the word is. */
static __always_inline bool walk_read(struct walk *walk, __u64 address, __u64 *word,
                                      struct task_struct *other) {
    if (address % sizeof(*word) != 0)
        return copy_memory(word, sizeof(*word), address, other);

    __u64 chunk_at = address & ~(WALK_CHUNK_SIZE - 1);
    if (walk->chunk_at != chunk_at) {
        walk->chunk_at = 1;
        if (!copy_memory(walk->chunk, WALK_CHUNK_SIZE, chunk_at, other))
            return false;
        walk->chunk_at = chunk_at;
    }
    *word = walk->chunk[address / sizeof(*word) % WALK_CHUNK_WORDS];
    return true;
}

__noinline int walk_read_current(struct walk *walk, __u64 address, __u64 *word) {
    return walk && word && walk_read(walk, address, word, NULL);
}

static __always_inline bool read_current(void *walk, __u64 address, __u64 *word) {
    return walk_read_current(walk, address, word);
}

static __noinline bool read_other(void *memory, __u64 address, __u64 *word) {
    struct walk_context *context = memory;
    return context->task && walk_read(context->walk, address, word, context->task);
}

/* The walk */

enum {
    LOOP_ON,
    LOOP_STOP
};

/* Records the frame that a step in a JVM has left, or takes back those that it puts in doubt. */
__noinline int walk_record_java(struct walk *walk, int stepped) {
    if (!walk)
        return LOOP_STOP;
    struct java_walk *java = &walk->java;
    struct stack_header *header = &walk->stack.header;
    header->flags |= STACK_HAS_RUNTIME | STACK_THREAD_NAMED;
    if (java->jvm.frame[0]) {
        walk_push(walk, java->jvm.frame[0]);
        walk_push(walk, java->jvm.frame[1]);
    }
    if (java->steps++ == 0) {
        java->sure_words = header->word_count;
        java->sure_hash = walk->hash;
    }
    if (stepped)
        return LOOP_ON;
    if (java->steps <= JAVA_DOUBTFUL_STEPS) {
        header->word_count = java->sure_words;
        walk->hash = java->sure_hash;
    }
    return LOOP_STOP;
}

static __always_inline long walk_native_frame(struct walk *walk, unwind_read_fn read,
                                              void *memory) {
    enum unwind_result result = unwind_step(&walk->state, &walk->rule.rule, read, memory);
    if (result == UNWIND_STEPPED)
        return LOOP_ON;
    if (result == UNWIND_FINISHED)
        walk->stack.header.flags &= ~STACK_TRUNCATED;
    return LOOP_STOP;
}

__noinline int walk_frame_of_current(struct walk *walk) {
    int entered = walk ? walk_enter_frame(walk) : false;
    if (entered == FRAME_IS_JAVA)
        return walk_record_java(walk, java_step_current(&walk->java, &walk->state));
    return entered ? (int)walk_native_frame(walk, read_current, walk) : LOOP_STOP;
}

static long on_frame_of_current(__u32 index, struct walk_context *context) {
    return walk_frame_of_current(context->walk) == LOOP_ON ? LOOP_ON : LOOP_STOP;
}

static long on_frame_of_other(__u32 index, struct walk_context *context) {
    struct walk *walk = context->walk;
    int entered = walk_enter_frame(walk);
    if (entered != FRAME_IS_JAVA)
        return entered ? walk_native_frame(walk, read_other, context) : LOOP_STOP;
    int stepped = java_step_other(&walk->java, &walk->state, context->task);
    return walk_record_java(walk, stepped) == LOOP_ON ? LOOP_ON : LOOP_STOP;
}

static long hash_kernel_word(__u32 index, struct walk_context *context) {
    __u64 at = index;
    if (BOUNDED(at, STACK_MAX_KERNEL_WORDS))
        context->walk->hash = hash_mix(context->walk->hash, context->walk->stack.words[at]);
    return LOOP_ON;
}

/* Starts a stack that has no frames yet. */
static __always_inline void walk_begin(struct walk *walk, struct task_struct *task,
                                       const struct thread *thread,
                                       const struct target_slot *target) {
    struct stack_header *header = &walk->stack.header;
    *header = (struct stack_header){.image = thread->image, .pid = thread->pid, .tid = thread->tid};
    bpf_probe_read_kernel_str(header->thread_name, COMM_SIZE, task->comm);
    bpf_probe_read_kernel_str(header->process_name, COMM_SIZE, task->group_leader->comm);
    walk->hash = 1;
    walk->frames_left = target->max_depth;
    walk->word_limit = STACK_MAX_WORDS;
}

#define KERNEL_STACK_SIZE (STACK_MAX_KERNEL_WORDS * sizeof(__u64))

/* Takes in the `size` bytes of kernel addresses that a helper has put in walk->stack.words. */
static __always_inline void walk_accept_kernel_stack(struct walk *walk, long size) {
    if (size <= 0)
        return;
    __u32 count = (__u32)size / sizeof(__u64);
    walk->stack.header.word_count = walk->stack.header.kernel_words = count;
    bpf_loop(count, hash_kernel_word, &(struct walk_context){walk}, 0);
}

/* Keeps the mappings that earlier walks found if the process has not changed any since. Once in a
 * while they go anyway, so that their binaries are seen to be in use. */
static __always_inline void walk_check_mappings(struct walk *walk) {
    __s64 version = mappings_version((struct mm_struct *)walk->query.mm);
    __u64 stamp = hash_mix(walk->stack.header.image, version << 32 ^ bpf_jiffies64() >> 7);
    if (version < 0 || stamp != walk->mappings_stamp)
        walk->mappings_found = 0;
    walk->mappings_stamp = stamp;
}

/* Returns whether there is a user stack to walk. A thread that is exiting has none, nor has one
 * that the kernel runs on a process's behalf. */
static __always_inline bool walk_enter_user(struct walk *walk, struct task_struct *task) {
    walk->query.mm = (__u64)task->mm;
    if (!walk->query.mm || task->flags & PF_KTHREAD ||
        bpf_probe_read_kernel(&walk->registers, sizeof(walk->registers),
                              (void *)bpf_task_pt_regs(task)) != 0 ||
        walk->registers.ip == 0)
        return false;

    walk->stack.header.flags |= STACK_TRUNCATED;
    if (registers_are_32_bit(&walk->registers)) {
        walk->stack.header.flags |= STACK_UNSUPPORTED;
        return false;
    }
    registers_start_walk(&walk->registers, &walk->state);
    walk->query.pid = walk->stack.header.pid;
    walk->query.tid = walk->stack.header.tid;
    walk->query.needed_flags = VM_EXEC;
    walk_check_mappings(walk);
    walk->java.looked_up = false;
    walk->chunk_at = 1;
    return true;
}

static __always_inline void walk_leave_user(struct walk *walk, struct task_struct *task) {
    struct stack_header *header = &walk->stack.header;
    /* Half-way through exec, the registers are the old program's and the memory the new one's. */
    if (header->flags & STACK_TRUNCATED && BPF_CORE_READ_BITFIELD_PROBED(task, in_execve)) {
        header->word_count = header->kernel_words;
        header->flags = 0;
    }
    walk->hash = hash_mix(walk->hash, (__u64)header->flags << 32 | header->word_count);
    if (header->flags & STACK_HAS_RUNTIME)
        walk->hash = hash_mix(walk->hash, header->image);
}

static __always_inline void report_runtime(const struct walk *walk, struct thread *thread) {
    if (walk->stack.header.flags & STACK_HAS_RUNTIME && !thread->runtime_reported)
        thread->runtime_reported = event_send(&(struct event){.type = EVENT_RUNTIME_SEEN,
                                                              .pid = thread->pid,
                                                              .tid = thread->tid,
                                                              .image = thread->image});
}

__noinline int walk_user_stack_of_current(struct walk *walk, struct thread *thread) {
    if (!walk || !thread)
        return 0;
    struct task_struct *task = bpf_get_current_task_btf();
    if (walk_enter_user(walk, task))
        bpf_loop(STACK_MAX_WORDS, on_frame_of_current, &(struct walk_context){walk}, 0);
    walk_leave_user(walk, task);
    report_runtime(walk, thread);
    return 0;
}

/* Only for sleepable programs. Waits for the process's mmap_lock. */
static __always_inline void walk_user_stack_of_other(struct walk *walk, struct task_struct *task) {
    if (walk_enter_user(walk, task))
        bpf_loop(STACK_MAX_WORDS, on_frame_of_other, &(struct walk_context){walk, task}, 0);
    walk_leave_user(walk, task);
}

/* Puts the current thread's whole stack in `walk`, in at most `word_limit` words. */
static __always_inline void walk_current(struct walk *walk, void *context, struct thread *thread,
                                         const struct target_slot *target, __u32 word_limit) {
    walk_begin(walk, bpf_get_current_task_btf(), thread, target);
    walk->word_limit = word_limit;
    if (target->flags & TARGET_KERNEL_STACKS)
        walk_accept_kernel_stack(walk,
                                 bpf_get_stack(context, walk->stack.words, KERNEL_STACK_SIZE, 0));
    walk_user_stack_of_current(walk, thread);
}

/* The bytes that a stack takes, or 0 if that is more than `limit`. */
static __always_inline __u64 stack_size(const struct stack_header *header, __u64 limit) {
    __u64 size = stack_bytes(header);
    return BOUNDED(size, limit + 1) ? size : 0;
}
