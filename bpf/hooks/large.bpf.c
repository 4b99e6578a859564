/* Large mappings. A hook on system calls would slow every call of every process, so these watch
 * mmap_lock instead: what an address space gains while a thread holds the lock is that thread's. */
#include "bpf/sums/bytes.h"

#define VM_ACCESS 0x7
#define LARGE_NEWS_PERIOD_NS 30000000000ULL
#define LARGE_NEWS_BURST 20

static __noinline bool is_accessible(struct mm_struct *mm, __u64 address) {
    struct vm_area_struct *area = find_area(mm, address);
    return BPF_CORE_READ(area, vm_flags) & VM_ACCESS;
}

/* Whether the thread's system call asks for `size` more, or so, and not just to reserve it. */
static __always_inline bool asks_for(struct task_struct *task, __u64 size) {
    const struct user_registers *registers = user_registers_of(task);
    __u64 first = FIRST_ARGUMENT(registers);
    __u64 second = SECOND_ARGUMENT(registers);
    __u64 third = THIRD_ARGUMENT(registers);
    __s64 least = (__s64)size - (__s64)PAGE_SIZE;
    switch (system_call_of(task)) {
    case CALL_MMAP:
        return (__s64)second > least && third & VM_ACCESS;
    case CALL_MREMAP:
        return (__s64)(third - second) > least && is_accessible(task->mm, first);
    case CALL_BRK:
        return (__s64)(first - task->mm->brk) > least;
    default:
        return false;
    }
}

SEC("raw_tp/mmap_lock_acquire_returned")
int on_mmap_lock(struct bpf_raw_tracepoint_args *event) {
    struct task_struct *task = bpf_get_current_task_btf();
    struct thread *thread = thread_of(task);
    struct target_slot *target = target_wanting(thread, PROFILE_LARGE);
    if (!thread || !target || event->args[0] != (__u64)task->mm)
        return 0;
    thread->mapped_pages = asks_for(task, target->large_alloc) ? task->mm->total_vm : 0;
    thread->data_pages = task->mm->data_vm;
    return 0;
}

static __always_inline bool is_news(struct target_slot *target, __u64 now) {
    if (now >= target->news_period_end) {
        target->news_period_end = now + LARGE_NEWS_PERIOD_NS;
        target->news_sent = 0;
    }
    return __sync_fetch_and_add(&target->news_sent, 1) < LARGE_NEWS_BURST;
}

static __noinline void request_drain(void) {
    event_send(&(struct event){.type = EVENT_DRAIN_WANTED});
}

SEC("raw_tp/mmap_lock_released")
int on_mmap_unlock(struct bpf_raw_tracepoint_args *event) {
    struct task_struct *task = bpf_get_current_task_btf();
    struct thread *thread = thread_of(task);
    struct target_slot *target = target_wanting(thread, PROFILE_LARGE);
    if (!thread || !target || thread->mapped_pages == 0 || event->args[0] != (__u64)task->mm)
        return 0;

    /* Memory that is mapped over a reservation adds only to the data. */
    __s64 mapped = (__s64)(task->mm->total_vm - thread->mapped_pages);
    __s64 data = (__s64)(task->mm->data_vm - thread->data_pages);
    __s64 bytes = (mapped > data ? mapped : data) * (__s64)PAGE_SIZE;
    thread->mapped_pages = 0;
    if (bytes < (__s64)target->large_alloc)
        return 0;

    /* For the journal, it gets a counter to itself, and is drained at once. */
    __u64 now = bpf_ktime_get_ns();
    bool news = is_news(target, now);
    bytes_charge(thread, target, news ? CHARGE_LARGE_NEWS : CHARGE_LARGE, bytes, 0, news ? now : 0);
    if (news)
        request_drain();
    return 0;
}
