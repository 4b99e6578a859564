/* What is known of each thread. Only the threads of targets have any state, and it goes when the
 * task does, so neither a burst of forks nor a reused PID can leave anything behind. */
#pragma once

#include "bpf/abi/kernel_types.h"
#include "bpf/abi/shared.h"
#include "bpf/sums/meter.h"

#define READ_ONCE(place) (*(volatile typeof(place) *)&(place))
#define WRITE_ONCE(place, value) (*(volatile typeof(place) *)&(place) = (value))

/* What most switches need comes first, to span few cache lines. */
struct thread {
    __u32 target;
    __u8 wait_charge;
    bool survives_exec;
    bool runtime_reported;
    bool wait_began_unseen;

    /* How far the open wait has been charged; 0 while running. Whoever swaps this word owns the
     * time between the old value and the new. */
    __u64 since;
    __u64 woken; /* 0 while still blocked */
    struct meter blocked;
    struct meter runnable;

    __u64 wait_began;
    __u32 snapshot; /* the last that caught it */
    __u64 cpu_credit;

    struct meter growth;
    __u64 mapped_pages; /* as it took mmap_lock for a large mapping; else 0 */
    __u64 data_pages;

    __u64 image;
    __u32 pid;
    __u32 tid;

    /* The stack that an iterator last saw holds while the thread's switch count stays the same. */
    __u64 described_hash;
    __u64 described_switches;
    __u64 described_until;
};

struct control control;

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct thread);
} threads SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 256 * 1024);
} events SEC(".maps");

static __always_inline struct thread *thread_of(struct task_struct *task) {
    /* Most tasks have no storage at all, and one load is far cheaper than the helper. */
    return task->bpf_storage ? bpf_task_storage_get(&threads, task, NULL, 0) : NULL;
}

static __always_inline struct target_slot *target_of(const struct thread *thread) {
    if (!thread)
        return NULL;
    __u32 id = READ_ONCE(thread->target);
    struct target_slot *target = &control.targets[TARGET_SLOT(id)];
    return id && target->id == id ? target : NULL;
}

static __always_inline __u16 side_at(__u64 edge, __u64 time) {
    return (edge & 1) ^ (time < edge);
}

static __always_inline bool spans_edge(__u64 edge, __u64 from, __u64 to) {
    return from < edge && edge <= to;
}

static __always_inline struct upid *upid_at(struct pid *pid, __u32 level) {
    return (void *)pid + bpf_core_field_offset(pid->numbers) +
           (__u64)level * bpf_core_type_size(struct upid);
}

/* The task's id in the daemon's PID namespace, or 0 if it is not visible there. */
static __noinline __u32 visible_id(struct task_struct *task) {
    struct pid *pid = BPF_CORE_READ(task, thread_pid);
    if (BPF_CORE_READ(pid, level) < control.pid_level)
        return 0;
    struct upid *number = upid_at(pid, control.pid_level);
    return (__u64)BPF_CORE_READ(number, ns) == control.pid_namespace ? BPF_CORE_READ(number, nr)
                                                                     : 0;
}

static __always_inline __u64 switches_of(struct task_struct *task) {
    return READ_ONCE(task->nvcsw) + READ_ONCE(task->nivcsw);
}

static __always_inline __u64 image_of(struct task_struct *task) {
    struct task_struct *leader = task->group_leader;
    return (leader->start_time + leader->self_exec_id) ^ (__u64)task->tgid << 42;
}

static __always_inline void thread_identify(struct thread *thread, struct task_struct *task) {
    thread->image = image_of(task);
    thread->pid = visible_id(task->group_leader);
    thread->tid = visible_id(task);
    thread->runtime_reported = false;
}

static __always_inline bool event_send(struct event *event) {
    if (bpf_ringbuf_output(&events, event, sizeof(*event), 0) == 0)
        return true;
    __sync_fetch_and_add(&control.events_lost, 1);
    return false;
}
