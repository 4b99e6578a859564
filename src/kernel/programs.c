#include "kernel/programs.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "binary/kallsyms.h"
#include "bpf/stackd.skel.h"
#include "kernel/deferred.h"
#include "kernel/host.h"
#include "profile/kind.h"
#include "util/failpoint.h"
#include "util/log.h"
#include "util/text.h"
#include "util/vector.h"

enum {
    BYTES_PER_COUNTER = 256,
    /* An iterator's output buffer is 32 KiB. It is filled until it holds this much, so one more
     * report always fits. */
    ITERATOR_READ_SIZE = 8192,
};

_Static_assert(ITERATOR_READ_SIZE + sizeof(struct wait_report) + sizeof(struct stack) < 32768,
               "a report must never overflow an iterator's buffer");

PRINTF(2, 0)
static int on_libbpf_message(enum libbpf_print_level level, const char *format, va_list arguments) {
    CLEANUP(freep) char *text = NULL;
    if (level == LIBBPF_WARN && vasprintf(&text, format, arguments) >= 0)
        log_verifier_text(text);
    return 0;
}

static void choose_resume_hook(struct programs *programs) {
    const char *asked = getenv("STACKD_RESUME_HOOK");
    programs->resume_hook = RESUME_NONE;
    if (asked && text_equal(asked, "switch"))
        return;
    if (!(asked && text_equal(asked, "kprobe")) &&
        deferred_aim(programs->skeleton->progs.on_resume) >= 0) {
        programs->resume_hook = RESUME_TRACEPOINT;
        return;
    }
    if (access("/sys/bus/event_source/devices/kprobe/type", R_OK) == 0)
        programs->kprobe_symbol = kallsyms_find_variant("/proc/kallsyms", "finish_task_switch");
    if (programs->kprobe_symbol)
        programs->resume_hook = RESUME_KPROBE;
}

static void size_maps(struct programs *programs, size_t buffer_bytes) {
    struct stackd_bpf *skeleton = programs->skeleton;
    programs->block_count = (uint32_t)(buffer_bytes / STACK_BLOCK_SIZE);
    programs->counter_count = (uint32_t)(buffer_bytes / BYTES_PER_COUNTER);
    if (failpoint("buffer-small") < 0) {
        programs->block_count = 1;
        programs->counter_count = 8;
    }
    skeleton->rodata->block_count = programs->block_count;
    skeleton->rodata->counter_count = programs->counter_count;
    bpf_map__set_max_entries(skeleton->maps.stack_blocks, 2 * programs->block_count);
    bpf_map__set_max_entries(skeleton->maps.counters_0, programs->counter_count);
    bpf_map__set_max_entries(skeleton->maps.counters_1, programs->counter_count);
}

static void select_programs(struct programs *programs) {
    struct stackd_bpf *skeleton = programs->skeleton;
    enum resume_hook hook = programs->resume_hook;
    skeleton->rodata->walk_at_switch_out = hook == RESUME_NONE;
    bpf_program__set_autoload(skeleton->progs.on_switch_parking, hook == RESUME_NONE);
    bpf_program__set_autoload(skeleton->progs.on_resume, hook == RESUME_TRACEPOINT);
    bpf_program__set_autoload(skeleton->progs.on_resume_kprobe, hook == RESUME_KPROBE);
}

static struct bpf_program *unwinder_program(const struct programs *programs,
                                            enum unwinder unwinder) {
    __typeof__(programs->skeleton->progs) *all = &programs->skeleton->progs;
    struct bpf_program *waits[] = {[RESUME_TRACEPOINT] = all->on_resume,
                                   [RESUME_KPROBE] = all->on_resume_kprobe,
                                   [RESUME_NONE] = all->on_switch_parking};
    struct bpf_program *unwinders[] = {[UNWINDER_TICK] = all->on_tick,
                                       [UNWINDER_WAITS] = waits[programs->resume_hook],
                                       [UNWINDER_THREADS] = all->walk_threads};
    return unwinders[unwinder];
}

static int plan_unwinders(struct programs *programs, unsigned kinds) {
    struct bpf_program *waits = unwinder_program(programs, UNWINDER_WAITS);
    struct bpf_program *threads = unwinder_program(programs, UNWINDER_THREADS);
    if (kinds & PROFILE_BIT(PROFILE_CPU))
        deferred_hasten(programs->deferred, unwinder_program(programs, UNWINDER_TICK));
    if (kinds & PROFILE_BIT(PROFILE_OFFCPU))
        deferred_hasten(programs->deferred, waits);
    deferred_hasten(programs->deferred, threads);
    int r = deferred_aim(waits);
    return r < 0 ? r : deferred_aim(threads);
}

static void note_descriptors(struct programs *programs) {
    struct stackd_bpf *skeleton = programs->skeleton;
    programs->object = skeleton->obj;
    programs->control = &skeleton->bss->control;
    programs->counters_fd[0] = bpf_map__fd(skeleton->maps.counters_0);
    programs->counters_fd[1] = bpf_map__fd(skeleton->maps.counters_1);
    programs->stack_blocks_fd = bpf_map__fd(skeleton->maps.stack_blocks);
    programs->binaries_fd = bpf_map__fd(skeleton->maps.binaries);
    programs->first_chunk_fd = bpf_map__fd(skeleton->maps.first_chunk);
    programs->table_chunks_fd = bpf_map__fd(skeleton->maps.table_chunks);
    programs->runtime_claims_fd = bpf_map__fd(skeleton->maps.runtime_claims);
    programs->runtime_layouts_fd = bpf_map__fd(skeleton->maps.runtime_layouts);
    programs->events_fd = bpf_map__fd(skeleton->maps.events);
    programs->snapshot_readers_fd = bpf_map__fd(skeleton->maps.snapshot_readers);
    programs->list_threads_fd = bpf_program__fd(skeleton->progs.list_threads);
    programs->identify_fd = bpf_program__fd(skeleton->progs.identify);
    programs->adopt_fd = bpf_program__fd(skeleton->progs.adopt);
    programs->charge_waits_fd = bpf_program__fd(skeleton->progs.charge_waits);
}

/* Updating a map of maps waits for running programs. This one exists only to be updated. */
static int create_barrier(struct programs *programs) {
    LIBBPF_OPTS(bpf_map_create_opts, options, .inner_map_fd = (__u32)programs->counters_fd[0]);
    programs->barrier_fd = bpf_map_create(BPF_MAP_TYPE_ARRAY_OF_MAPS, "barrier", sizeof(__u32),
                                          sizeof(__u32), 1, &options);
    return programs->barrier_fd < 0 ? programs->barrier_fd : 0;
}

/* Also proves that the programs read this kernel's mapping tree correctly. */
static int learn_own_namespace(struct programs *programs, struct error *error) {
    struct identification self;
    if (programs_identify(programs->identify_fd, (const void *)programs_load, &self) < 0)
        return error_set(error, -EOPNOTSUPP,
                         "this kernel keeps its memory mappings in a form that stackd does not "
                         "know: use a newer stackd");
    bpf_map_delete_elem(programs->binaries_fd, &self.key);
    programs->control->pid_namespace = self.pid_namespace;
    programs->control->pid_level = (__u32)self.pid_level;
    return 0;
}

int programs_load(size_t buffer_bytes, unsigned kinds, struct programs **result,
                  struct error *error) {
    CLEANUP(programs_freep) struct programs *programs = NEW(struct programs);
    programs->barrier_fd = -1;
    libbpf_set_print(on_libbpf_message);
    programs->deferred = deferred_new();
    programs->skeleton = stackd_bpf__open();
    if (!programs->skeleton)
        return host_explain_load_failure(negative_errno(), error);

    choose_resume_hook(programs);
    select_programs(programs);
    size_maps(programs, buffer_bytes);
    int r = plan_unwinders(programs, kinds);
    if (r >= 0)
        r = stackd_bpf__load(programs->skeleton);
    if (r >= 0) {
        note_descriptors(programs);
        r = create_barrier(programs);
    }
    if (r < 0)
        return host_explain_load_failure(r, error);
    r = learn_own_namespace(programs, error);
    if (r < 0)
        return r;

    *result = TAKE(programs);
    return 0;
}

int programs_unwinder_fd(struct programs *programs, enum unwinder unwinder, struct error *error) {
    int r = deferred_finish(programs->deferred, unwinder_program(programs, unwinder));
    return r < 0 ? host_explain_load_failure(r, error) : r;
}

int programs_walk_threads_fd(struct programs *programs) {
    struct error error;
    int fd = programs_unwinder_fd(programs, UNWINDER_THREADS, &error);
    if (fd < 0 && !programs->walk_threads_failed)
        log_error("threads that stay asleep will have no user frames: %s", error.text);
    programs->walk_threads_failed = fd < 0;
    return fd;
}

static void detach(struct programs *programs, enum hook_set set) {
    for (size_t i = HOOKS_PER_SET; i-- > 0;)
        bpf_link__destroy(TAKE(programs->links[set][i]));
}

void programs_free(struct programs *programs) {
    if (!programs)
        return;
    for (int set = 0; set < HOOK_SETS; set++)
        detach(programs, set);
    closep(&programs->barrier_fd);
    deferred_stop(programs->deferred);
    stackd_bpf__destroy(programs->skeleton);
    deferred_free(programs->deferred);
    free(programs->kprobe_symbol);
    free(programs);
}

static struct bpf_link *attach_one(struct programs *programs, struct bpf_program *program) {
    if (program == programs->skeleton->progs.on_resume_kprobe)
        return bpf_program__attach_kprobe(program, false, programs->kprobe_symbol);
    if (bpf_program__type(program) == BPF_PROG_TYPE_TRACING)
        return bpf_program__attach_trace(program);
    return bpf_program__attach(program);
}

int programs_set_attached(struct programs *programs, enum hook_set set, bool wanted,
                          struct error *error) {
    if (!wanted)
        detach(programs, set);
    if (!wanted || programs->links[set][0])
        return 0;
    int r = set == HOOKS_OFF_CPU ? programs_unwinder_fd(programs, UNWINDER_WAITS, error) : 0;
    /* A rejected unwinder leaves its stand-in, and then on_switch counts the waits as lost. */
    bool parks = programs->resume_hook == RESUME_NONE && r >= 0;

    /* In an order in which nothing is noted before the hook that picks it up is there. */
    __typeof__(programs->skeleton->progs) *all = &programs->skeleton->progs;
    struct bpf_program *members[HOOK_SETS][HOOKS_PER_SET] = {
        [HOOKS_PROCESSES] = {all->on_thread_exit, all->on_fork, all->on_exec, all->on_rename,
                             all->on_cgroup_move, all->on_cpu_hotplug},
        [HOOKS_OFF_CPU] = {all->on_wakeup, unwinder_program(programs, UNWINDER_WAITS),
                           parks ? NULL : all->on_switch},
    };
    for (size_t i = 0; i < HOOKS_PER_SET && members[set][i]; i++) {
        if (!programs->links[set][i])
            programs->links[set][i] = attach_one(programs, members[set][i]);
        if (!programs->links[set][i])
            r = error_set(error, negative_errno(), "cannot attach to %s: %m",
                          basename(bpf_program__section_name(members[set][i])));
    }
    return r < 0 ? r : 0;
}

int programs_wait_for_hooks(const struct programs *programs) {
    __u32 only = 0;
    return bpf_map_update_elem(programs->barrier_fd, &only, &programs->counters_fd[0], BPF_ANY);
}

int programs_identify(int identify_fd, const void *address, struct identification *identification) {
    struct identification request = {.address = (uintptr_t)address};
    LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = &request, .ctx_size_in = sizeof(request));
    /* The lookup takes no lock, so another thread's mmap can spoil one attempt. */
    for (int attempt = 0; attempt < 3; attempt++) {
        int r = bpf_prog_test_run_opts(identify_fd, &run);
        if (r < 0)
            return r;
        if (run.retval == 0) {
            *identification = request;
            return 0;
        }
    }
    return -ENOENT;
}

static int open_iterator(int iterator_fd, pid_t pid) {
    union bpf_iter_link_info threads = {.task.pid = (__u32)pid};
    LIBBPF_OPTS(bpf_link_create_opts, options, .iter_info = &threads,
                .iter_info_len = sizeof(threads));
    CLEANUP(closep) int link_fd = bpf_link_create(iterator_fd, 0, BPF_TRACE_ITER, &options);
    return link_fd < 0 ? link_fd : bpf_iter_create(link_fd);
}

int programs_iterate(int iterator_fd, pid_t pid, void **output, size_t *size) {
    CLEANUP(closep) int fd = open_iterator(iterator_fd, pid);
    if (fd < 0)
        return fd;

    VECTOR(char) bytes = {0};
    for (ssize_t got = 1; got != 0;) {
        VECTOR_RESERVE(&bytes, ITERATOR_READ_SIZE);
        got = read(fd, bytes.items + bytes.count, ITERATOR_READ_SIZE);
        if (got > 0)
            bytes.count += (size_t)got;
        if (got < 0 && errno != EAGAIN && errno != EINTR) {
            int r = negative_errno();
            free(bytes.items);
            return r;
        }
    }
    *output = bytes.items;
    *size = bytes.count;
    return 0;
}
