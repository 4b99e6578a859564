/* Resident growth. The rss_stat tracepoint says that one of a process's page counters has changed,
 * but not by how much, so its last value is kept here. */
#include "bpf/sums/bytes.h"

#define MM_SWAPENTS 2
#define MM_COUNTERS 4
#define SHARED_PART (~0U)

struct percpu_counter {
    __s64 count;
    __s32 *counters;
} KERNEL_TYPE;

struct mm_struct___since_6_2 {
    struct percpu_counter rss_stat[MM_COUNTERS];
} KERNEL_TYPE;

struct mm_rss_stat {
    long unused;
} KERNEL_TYPE;

struct bpf_array {
    void *pptrs[1];
} KERNEL_TYPE;

/* Since Linux 6.2 a counter is a shared part, and a part for each CPU that is now and then moved
 * to the shared one. Going by that alone would always pick the same page of a repeating pattern. */
struct counter_part {
    __u64 address_space;
    __u32 counter;
    __u32 cpu; /* or SHARED_PART */
};

struct last_seen {
    __s64 pages;
    __u64 run; /* nothing was watching between runs */
};

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 16384);
    __type(key, struct counter_part);
    __type(value, struct last_seen);
} counter_parts SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, __u64);
} cpu_offsets SEC(".maps");

/* How far this CPU's copy of any per-CPU variable lies from the variable's address. No helper says,
 * but a per-CPU map's own value shows it. */
static __always_inline __u64 this_cpu_offset(void) {
    __u32 only = 0;
    __u64 *offset = bpf_map_lookup_elem(&cpu_offsets, &only);
    if (offset && *offset == 0) {
        struct bpf_array *array = (void *)&cpu_offsets;
        __u64 map = (__u64)array;
        __u64 copy = (__u64)offset;
        __u64 variable = 0;
        /* Copied, the pointers become numbers. */
        bpf_probe_read_kernel(&copy, sizeof(copy), &offset);
        bpf_probe_read_kernel(&map, sizeof(map), &array);
        bpf_probe_read_kernel(&variable, sizeof(variable),
                              (void *)(map + bpf_core_field_offset(array->pptrs)));
        *offset = copy - variable;
    }
    return offset ? *offset : 0;
}

/* Returns the change since the last call. With a `run` of 0 it only keeps known parts up to date.
 */
static __noinline __s64 part_advance(struct counter_part *part, __s64 pages, __u32 run) {
    struct last_seen *last = bpf_map_lookup_elem(&counter_parts, part);
    if (last && (run == 0 || last->run == run))
        return pages - __sync_lock_test_and_set(&last->pages, pages);
    if (run != 0)
        bpf_map_update_elem(&counter_parts, part, &(struct last_seen){pages, run}, BPF_ANY);
    return 0;
}

static __always_inline __s64 split_counter_advance(struct mm_struct *mm, struct counter_part *part,
                                                   __u32 run) {
    struct mm_struct___since_6_2 *split = (void *)mm;
    struct percpu_counter *counter =
        (void *)mm + bpf_core_field_offset(split->rss_stat) +
        (__u64)(part->counter % MM_COUNTERS) * bpf_core_type_size(struct percpu_counter);
    __s32 own = 0;
    bpf_probe_read_kernel(&own, sizeof(own),
                          (void *)BPF_CORE_READ(counter, counters) + this_cpu_offset());

    /* A change of the shared part belongs to the CPU that has just emptied its own. */
    struct last_seen *shared = bpf_map_lookup_elem(&counter_parts, part);
    __s64 change = own == 0 || !shared || (run != 0 && shared->run != run)
                       ? part_advance(part, BPF_CORE_READ(counter, count), run)
                       : 0;
    part->cpu = bpf_get_smp_processor_id();
    return change + part_advance(part, own, run);
}

/* Linux 6.1 reports a thread's page faults 64 at a time, or else when it next releases memory. */
static __always_inline bool is_releasing(struct task_struct *task) {
    __s64 call = system_call_of(task);
    return call == CALL_MUNMAP || call == CALL_MADVISE || call == CALL_BRK || call == CALL_MREMAP ||
           call == CALL_EXECVE || call == CALL_EXIT || call == CALL_EXIT_GROUP;
}

static __always_inline bool faults_are_batched(void) {
    return bpf_core_type_exists(struct mm_rss_stat);
}

/* Returns the change in pages. Only Linux 6.1 passes the counter's value. */
__noinline __s64 counter_advance(__u64 mm, __u32 counter, __s64 value, __u32 run) {
    struct counter_part part = {address_space_id((struct mm_struct *)mm), counter, SHARED_PART};
    return faults_are_batched() ? part_advance(&part, value, run)
                                : split_counter_advance((struct mm_struct *)mm, &part, run);
}

SEC("raw_tp/rss_stat")
int on_rss_change(struct bpf_raw_tracepoint_args *event) {
    struct task_struct *task = bpf_get_current_task_btf();
    struct thread *thread = thread_of(task);
    /* Reclaim and the like change other processes' counters. That is no thread's growth. */
    bool is_own = event->args[0] == (__u64)task->mm;
    struct target_slot *target = is_own ? target_wanting(thread, PROFILE_MEMORY) : NULL;
    if ((is_own && !target) || event->args[1] == MM_SWAPENTS)
        return 0;

    __s64 value = faults_are_batched() ? (__s64)event->args[2] : 0;
    __s64 pages = counter_advance(event->args[0], event->args[1], value, target ? target->run : 0);
    if (pages <= 0 || !thread || !target)
        return 0;

    __u64 bytes = meter_advance(&thread->growth, pages << PAGE_SHIFT, target->heap_sample);
    if (bytes != 0 && faults_are_batched() && is_releasing(task))
        bytes_lose(target, CHARGE_GROWTH, bytes);
    else if (bytes != 0)
        bytes_charge(thread, target, CHARGE_GROWTH, bytes, 0, 0);
    return 0;
}
