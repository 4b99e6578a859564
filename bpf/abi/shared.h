/* The types that the kernel programs and user space exchange. Times are CLOCK_MONOTONIC, in ns. */
#pragma once

#include <linux/types.h>

#include "bpf/abi/runtime.h"
#include "bpf/abi/unwind_table.h"

#define COMM_SIZE 16

/* Targets */

#define TARGET_SLOTS 64
/* A target's id holds its slot and a serial number, so a stale id matches nothing. 0 is none. */
#define TARGET_SLOT(id) ((id) & (TARGET_SLOTS - 1))

enum target_flag {
    TARGET_OFF_CPU = 1 << 0,
    TARGET_KERNEL_STACKS = 1 << 1,
    TARGET_CHILDREN = 1 << 2,    /* descendants belong, whatever they go on to run */
    TARGET_FORKS_MATCH = 1 << 3, /* a fork matches the selectors just as its parent does */
    TARGET_BY_PID = 1 << 4,      /* keep processes apart */
    TARGET_BY_THREAD_NAME = 1 << 5,
    TARGET_BY_TID = 1 << 6,
    TARGET_GROWTH = 1 << 8,
    TARGET_LARGE = 1 << 9,
    TARGET_HEAP = 1 << 10,
};

/* What a weight measures. Nanoseconds, and from CHARGE_GROWTH on bytes. */
enum charge {
    CHARGE_CPU,
    CHARGE_SLEEP,
    CHARGE_UNINTERRUPTIBLE,
    CHARGE_STOPPED,
    CHARGE_RUNQUEUE,
    CHARGE_GROWTH,
    CHARGE_LARGE,
    CHARGE_LARGE_NEWS, /* a single one, for the journal too */
    CHARGE_ALLOC,
    CHARGE_HEAP,       /* held at the edge */
    CHARGE_HEAP_ENDED, /* held by a process as it ended, or by a block that cannot be followed */
    CHARGE_KINDS,
};

/* With one of the above: no weight, but one thread's stack and state for a snapshot. */
#define CHARGE_SNAPSHOT 0x100

struct target_slot {
    __u32 id;
    __u32 run; /* like an id, but new at each start: weights carry it, so leftovers match nothing */
    __u32 flags;
    __u32 max_depth;
    __u32 snapshot; /* the serial number of the one being taken, or 0 */
    __u32 cutting;  /* the edge has passed, and the iterators should charge open waits up to it */
    /* The next boundary between windows, published ahead of time so that it is exact however late
     * the daemon is. Weights carry a side: this word's low bit from then on, the other before. */
    __u64 edge;
    __u64 started;    /* waits noted earlier are stale: the hooks were not watching */
    __u64 cpu_period; /* 0 for no on-CPU sampling */
    __u64 least_quantum;

    /* The kernel raises the off-CPU quantum to keep within OFF_CPU_WALKS_PER_SECOND. */
    __u64 quantum;
    __u64 greatest_quantum;
    __u64 budget_start;
    __u64 budget_spent;

    __u64 heap_sample;
    __u64 large_alloc;
    __u64 news_period_end; /* only so many large mappings in a period go to the journal */
    __u64 news_sent;
} __attribute__((aligned(64)));

#define OFF_CPU_WALKS_PER_SECOND 10000

/* Stacks */

#define STACK_MAX_KERNEL_WORDS 127
#define STACK_MAX_WORDS 1280

/* A frame in a binary is one word: the binary's id and a file offset. */
#define FRAME_OFFSET_BITS 36
#define FRAME_BINARY_ID_MASK ((1U << 27) - 1)
#define FRAME_IN_BINARY(id, offset)                                                                \
    ((__u64)(id) << FRAME_OFFSET_BITS | ((offset) & ((1ULL << FRAME_OFFSET_BITS) - 1)))
#define FRAME_BINARY_ID(word) ((__u32)((word) >> FRAME_OFFSET_BITS))
#define FRAME_OFFSET(word) ((word) & ((1ULL << FRAME_OFFSET_BITS) - 1))

enum stack_flag {
    STACK_TRUNCATED = 1 << 0,
    STACK_UNSUPPORTED = 1 << 1,
    STACK_AWAITS_TABLE = 1 << 2, /* the walk would have gone further had a table been ready */
    STACK_HAS_RUNTIME = 1 << 3,
    STACK_THREAD_NAMED = 1 << 4, /* the runtime knows more of the thread's name than the kernel */
    STACK_IN_HEAP_LIBRARY = 1 << 8,
};

/* Followed by word_count words, innermost first: kernel addresses, then user frames. */
struct stack_header {
    __u64 image; /* tells this run of this program from others that have had the same PID */
    __u32 pid;   /* PIDs are those of the daemon's namespace */
    __u32 tid;
    char process_name[COMM_SIZE];
    char thread_name[COMM_SIZE];
    __u16 word_count;
    __u16 kernel_words;
    __u32 flags;
};

struct stack {
    struct stack_header header;
    __u64 words[STACK_MAX_WORDS];
};

static inline const __u64 *stack_words(const struct stack_header *header) {
    return (const __u64 *)(header + 1);
}

static inline __u64 stack_bytes(const struct stack_header *header) {
    return sizeof(*header) + header->word_count * sizeof(__u64);
}

/* Sums. There are two buffers, each a map of counters and a run of blocks that holds stacks. */

#define STACK_BLOCK_SIZE 65536

struct stack_block {
    __u8 bytes[STACK_BLOCK_SIZE + sizeof(struct stack)]; /* the last stack may overhang */
};

struct counter_key {
    __u64 stack_hash;
    __u32 run;
    __u16 side;
    __u16 charge;
};

struct counter {
    __u64 weight;
    __u64 stack_at;
};

struct buffer_state {
    __u64 bytes_used;
    __u64 counters_used;
    __u64 drain_requested;
    __u64 lost[TARGET_SLOTS][2][CHARGE_KINDS];
};

/* Binaries */

#define MAX_BINARIES 4096
#define BINARY_ID_VDSO 1

/* The inode that is really mapped, which on overlayfs is that of the layer. All 0 for the vDSO. */
struct binary_key {
    __u64 inode;
    __u64 size;
    __u64 modified;
    __u32 device;
    __u32 generation;
};

enum binary_state {
    BINARY_WANTED, /* the kernel has met it, and keeps asking */
    BINARY_LOADING,
    BINARY_READY,
    BINARY_UNUSABLE,
    BINARY_NOT_ELF, /* some runtimes keep generated code in a file */
};

/* Tables lie in chunks, which are arrays of lines. */
#define TABLE_CHUNKS 64
#define TABLE_LINE_WORDS 16
#define TABLE_FIRST_CHUNK_LINES 32768

struct table_line {
    __u32 words[TABLE_LINE_WORDS];
};

struct table_place {
    __u32 chunk;
    __u32 first_line;
    struct unwind_layout layout;
};

struct binary_entry {
    __u32 id;
    __u32 state;
    __u64 last_seen;
    struct table_place table;
};

/* For the `identify` program: what the caller has mapped at `address`, and who the caller is. */
struct identification {
    __u64 address;
    struct binary_key key;
    __u32 id;
    __u32 state;
    __u64 pid_namespace;
    __u64 pid_level;
};

/* Events: the ring buffer carries news of processes and binaries, never samples. */

enum event_type {
    EVENT_FORK,
    EVENT_EXEC,
    EVENT_CHANGE, /* of name or cgroup */
    EVENT_EXIT,
    EVENT_BINARY_WANTED,
    EVENT_RUNTIME_SEEN,
    EVENT_DRAIN_WANTED,
    EVENT_CPU_HOTPLUG,
};

struct event {
    __u32 type;
    __u32 target;
    __u32 pid;
    __u32 tid; /* for EVENT_FORK, the parent's PID */
    __u64 image;
    __u64 start; /* of the wanted binary's mapping */
    __u64 end;
    char name[COMM_SIZE];
};

/* Iterators */

/* Tells `adopt` where a process belongs. */
struct adoption {
    __u64 matched_at; /* a process that started later has merely reused the PID */
    __u32 target;
    __u32 survives_exec;
};

enum wait_report_type {
    WAIT_CHARGED,
    WAIT_UNDESCRIBED, /* nothing was charged: the process needs describing first */
    WAIT_DESCRIBED,   /* nothing was charged: this is the stack that stack_hash stands for */
    THREAD_CAUGHT,    /* for a snapshot: the thread's whole stack */
    THREAD_LISTED,    /* for a snapshot: a thread that has been caught */
    THREAD_MISSING,   /* for a snapshot: one that has not, with its kernel stack if it is still */
};

/* Followed by a stack. One that has been described comes with its hash and without its words. */
struct wait_report {
    __u32 type;
    __u32 run;
    __u64 stack_hash;
    __u64 charge;
    __u64 blocked;
    __u64 runnable;
    __u64 waited_longer; /* for a snapshot: the wait began before the thread was watched */
};

/* The programs' one global variable, which user space maps. */
struct control {
    struct target_slot targets[TARGET_SLOTS];
    struct buffer_state buffers[2];
    struct adoption adoption;
    __u64 tick_length; /* the mean time between two ticks on a CPU */
    __u64 pid_namespace;
    __u32 pid_level;
    __u32 active_buffer;
    __u32 charge_undescribed; /* time is up: charge open waits even without a user stack */
    __u32 report_all_forks;
    __u32 last_binary_id;
    __u32 events_lost;
    __u32 binaries_overflowed;
};
