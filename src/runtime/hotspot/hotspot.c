/* HotSpot as a runtime: finds the JVM in a process, tells the kernel of it, and hands out the work.
 */
#include <bpf/bpf.h>
#include <fcntl.h>

#include "bpf/abi/shared.h"
#include "process/procfs.h"
#include "runtime/hotspot/layout.h"
#include "runtime/hotspot/methods.h"
#include "runtime/hotspot/perf_data.h"
#include "runtime/hotspot/threads.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/text.h"

#define LIBRARY "/libjvm.so"

/* Code comes and goes fastest in a young JVM, which is also the likeliest to exit. */
#define YOUTH (60 * USEC_PER_SEC)
#define LOADING_TIME USEC_PER_SEC /* until then, the library may be only half there */
#define PATIENCE_STARTING (20 * USEC_PER_MSEC)
#define PATIENCE_YOUNG USEC_PER_SEC
#define PATIENCE_GROWN (5 * USEC_PER_SEC)

enum stage {
    ABSENT, /* so far: a program can load a JVM at any time */
    STARTING,
    WALKABLE,
    UNUSABLE,
};

struct hotspot {
    enum stage stage;
    uint64_t since;
    uint64_t look_again_at;
    uint64_t image;
    int claims_fd;
    int layouts_fd;

    uint64_t library_base;
    struct jvm *jvm;
    struct hotspot_layout layout;
    struct methods *methods;
    struct java_threads *threads;
};

static void *detect(const struct runtime_process *process) {
    struct hotspot *hotspot = NEW(struct hotspot);
    hotspot->since = clock_now(CLOCK_MONOTONIC);
    hotspot->image = process->image;
    hotspot->claims_fd = process->claims_fd;
    hotspot->layouts_fd = process->layouts_fd;
    return hotspot;
}

static void free_state(void *state) {
    struct hotspot *hotspot = state;
    struct runtime_layout_key key = {.image = hotspot->image, .runtime = RUNTIME_HOTSPOT};
    bpf_map_delete_elem(hotspot->claims_fd, &hotspot->image);
    bpf_map_delete_elem(hotspot->layouts_fd, &key);
    methods_free(hotspot->methods);
    java_threads_free(hotspot->threads);
    jvm_free(hotspot->jvm);
    free(hotspot);
}

static bool is_library(const char *path) {
    const char *name = strstr(path, LIBRARY);
    return name && strchr("\n ", name[strlen(LIBRARY)]);
}

static uint64_t find_library(int thread_fd) {
    CLEANUP(fclosep) FILE *maps = procfs_open_stream(thread_fd, "maps");
    CLEANUP(freep) char *line = NULL;
    size_t capacity = 0;
    uint64_t base = 0;
    struct procfs_mapping mapping;
    while (maps && getline(&line, &capacity, maps) > 0) {
        if (!procfs_parse_mapping(line, &mapping) || !is_library(mapping.path))
            continue;
        if (mapping.offset == 0)
            base = mapping.start;
        if (mapping.executable)
            return base;
    }
    return 0;
}

static void give_up(struct hotspot *hotspot, const struct runtime_process *process,
                    const char *reason) {
    log_warning("the JVM in process %d will have native frames only: %s", process->facts.pid,
                reason);
    hotspot->stage = UNUSABLE;
    jvm_free(TAKE(hotspot->jvm));
}

/* Listing mappings holds up their owner, so it is done ever more rarely. */
static void look_for_jvm(struct hotspot *hotspot, const struct runtime_process *process) {
    uint64_t now = clock_now(CLOCK_MONOTONIC);
    if (now < hotspot->look_again_at)
        return;
    hotspot->look_again_at = now + (now - hotspot->since);
    hotspot->library_base = find_library(process->thread_fd);
    if (!hotspot->library_base)
        return;

    /* This descriptor reads nothing after an exit or an exec, so never another program. */
    int fd = openat(process->thread_fd, "mem", O_RDONLY | O_CLOEXEC);
    if (fd < 0 && (errno == EACCES || errno == EPERM))
        give_up(hotspot, process,
                "reading its memory takes CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH");
    if (fd < 0)
        return;
    hotspot->jvm = jvm_new(fd);
    hotspot->stage = STARTING;
    hotspot->since = now;
}

static bool is_gone(const struct hotspot *hotspot) {
    return jvm_pointer(hotspot->jvm, hotspot->library_base) == 0;
}

static int publish(const struct hotspot *hotspot) {
    struct runtime_layout_key key = {.image = hotspot->image, .runtime = RUNTIME_HOTSPOT};
    struct runtime_layout layout = {0};
    memcpy(&layout, &hotspot->layout, sizeof(hotspot->layout));
    struct runtime_claims claims = {.ranges[0] = {.start = hotspot->layout.code_start,
                                                  .size = hotspot->layout.code_size,
                                                  .runtime = RUNTIME_HOTSPOT}};
    return bpf_map_update_elem(hotspot->layouts_fd, &key, &layout, BPF_ANY)
               ?: bpf_map_update_elem(hotspot->claims_fd, &hotspot->image, &claims, BPF_ANY);
}

static void describe_to_kernel(struct hotspot *hotspot, const struct runtime_process *process) {
    struct error error = {"it is not HotSpot, or has no gHotSpotVMStructs"};
    int r = jvm_load_tables(hotspot->jvm, hotspot->library_base);
    if (r >= 0)
        r = hotspot_layout_read(hotspot->jvm, &hotspot->layout, &error);
    if (r >= 0 && publish(hotspot) < 0)
        r = error_set(&error, negative_errno(), "the kernel has no room for it: %m");
    bool is_loading = clock_now(CLOCK_MONOTONIC) - hotspot->since < LOADING_TIME;
    if (r == -EAGAIN || (r < 0 && (is_loading || is_gone(hotspot))))
        return;
    if (r < 0) {
        give_up(hotspot, process, error.text);
        return;
    }
    hotspot->methods = methods_new(hotspot->jvm, &hotspot->layout);
    hotspot->stage = WALKABLE;
}

static uint64_t follow(void *state, const struct runtime_process *process) {
    struct hotspot *hotspot = state;
    if (hotspot->stage == ABSENT)
        look_for_jvm(hotspot, process);
    if (hotspot->stage == STARTING)
        describe_to_kernel(hotspot, process);

    uint64_t age = clock_now(CLOCK_MONOTONIC) - hotspot->since;
    if (hotspot->stage == STARTING) /* a program may load the library and never start it */
        return age < YOUTH ? PATIENCE_STARTING + age / 4 : 0;
    if (hotspot->stage == WALKABLE)
        return age < YOUTH ? PATIENCE_YOUNG : PATIENCE_GROWN;
    return 0;
}

static void name(void *state, const struct runtime_process *process, struct runtime_frame *frames,
                 size_t count) {
    struct hotspot *hotspot = state;
    if (hotspot->stage != WALKABLE)
        return;
    methods_name(hotspot->methods, frames, count);
    if (!hotspot->threads)
        hotspot->threads = java_threads_new(hotspot->jvm);
    java_threads_name(hotspot->threads, process, frames, count);
}

static void describe(void *state, json_t *details) {
    struct hotspot *hotspot = state;
    if (hotspot->stage != WALKABLE || is_gone(hotspot))
        return;
    char version[64];
    jvm_string(hotspot->jvm, jvm_static(hotspot->jvm, "Abstract_VM_Version::_s_vm_release"),
               version, sizeof(version));
    text_make_printable(version);
    json_t *jvm = json_pack("{s:s}", "version", version);
    perf_data_describe(hotspot->jvm, jvm);
    json_object_set_new(details, "jvm", jvm);
}

const struct runtime hotspot_runtime = {detect,   name,       free_state,        follow,
                                        describe, is_library, .names_last = true};
