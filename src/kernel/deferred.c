#include "kernel/deferred.h"

#include <assert.h>
#include <bpf/bpf.h>
#include <fcntl.h>
#include <pthread.h>

#include "util/alloc.h"
#include "util/failpoint.h"
#include "util/log.h"
#include "util/text.h"

enum {
    MAX_PROGRAMS = 8,
    VERIFIER_LOG_SIZE = 16 << 20,
    VERIFIER_LOG_TAIL = 4000,
};

static const struct section {
    const char *name; /* a final / is followed by the hook's name */
    enum bpf_prog_type type;
    enum bpf_attach_type attach_type;
    __u32 flags;
} sections[] = {
    {"deferred/perf_event", BPF_PROG_TYPE_PERF_EVENT},
    {"deferred/kprobe", BPF_PROG_TYPE_KPROBE},
    {"deferred/tp_btf/", BPF_PROG_TYPE_TRACING, BPF_TRACE_RAW_TP},
    {"deferred/iter.s/", BPF_PROG_TYPE_TRACING, BPF_TRACE_ITER, BPF_F_SLEEPABLE},
};

struct recipe {
    const struct bpf_program *program;
    struct bpf_insn *code;
    size_t length;
    struct bpf_prog_load_opts options;

    bool hastened;
    bool has_thread;
    pthread_t thread;
    struct recipe *after; /* whose turn comes first, or NULL */
    pthread_mutex_t lock; /* held for as long as the kernel has it */
    int result;           /* a descriptor or an error; 0 until then */
    bool installed;
};

struct deferred {
    int handlers[COUNT_OF(sections)];
    struct recipe recipes[MAX_PROGRAMS];
    struct recipe *last_started;
    long started;
};

void log_verifier_text(char *text) {
    size_t length = strlen(text);
    char *rest = length > VERIFIER_LOG_TAIL ? text + length - VERIFIER_LOG_TAIL : text;
    while (rest && *rest)
        log_debug("%s", strsep(&rest, "\n"));
}

static const struct section *section_of(const struct bpf_program *program) {
    for (size_t i = 0; i < COUNT_OF(sections); i++)
        if (text_after(bpf_program__section_name(program), sections[i].name))
            return &sections[i];
    return NULL;
}

static struct recipe *recipe_for(struct deferred *deferred, const struct bpf_program *program) {
    struct recipe *recipe = deferred->recipes;
    while (recipe->program && recipe->program != program)
        recipe++;
    assert(recipe < &deferred->recipes[MAX_PROGRAMS - 1]);
    if (!recipe->program)
        *recipe = (struct recipe){program, .lock = PTHREAD_MUTEX_INITIALIZER};
    return recipe;
}

static void keep_code(struct recipe *recipe, const struct bpf_prog_load_opts *options) {
    recipe->length = bpf_program__insn_cnt(recipe->program);
    recipe->code =
        xmemdup(bpf_program__insns(recipe->program), recipe->length * sizeof(struct bpf_insn));
    recipe->options = *options;
    recipe->options.func_info =
        xmemdup(options->func_info, (size_t)options->func_info_cnt * options->func_info_rec_size);
    recipe->options.line_info =
        xmemdup(options->line_info, (size_t)options->line_info_cnt * options->line_info_rec_size);
}

static void discard_code(struct recipe *recipe) {
    free(TAKE(recipe->code));
    free((void *)TAKE(recipe->options.func_info));
    free((void *)TAKE(recipe->options.line_info));
}

static int submit(const struct recipe *recipe, char *log) {
    struct bpf_prog_load_opts options = recipe->options;
    options.log_buf = log;
    options.log_size = log ? VERIFIER_LOG_SIZE : 0;
    options.log_level = log != NULL;
    int r = failpoint(bpf_program__name(recipe->program));
    if (r < 0)
        return r;
    return bpf_prog_load(bpf_program__type(recipe->program), bpf_program__name(recipe->program),
                         "GPL", recipe->code, recipe->length, &options);
}

static int load(const struct recipe *recipe) {
    int fd = submit(recipe, NULL);
    if (fd >= 0)
        return fd;
    CLEANUP(freep) char *log = xcalloc(1, VERIFIER_LOG_SIZE);
    int second_fd = submit(recipe, log);
    log_verifier_text(log);
    return second_fd >= 0 ? second_fd : fd;
}

static void load_once(struct recipe *recipe) {
    pthread_mutex_lock(&recipe->lock);
    if (recipe->result == 0)
        recipe->result = load(recipe);
    discard_code(recipe);
    pthread_mutex_unlock(&recipe->lock);
}

static void *run(void *data) {
    struct recipe *recipe = data;
    if (recipe->after)
        load_once(recipe->after);
    load_once(recipe);
    return NULL;
}

/* With more at once than there are CPUs, the later ones would hold up the earlier. */
static void start(struct deferred *deferred, struct recipe *recipe) {
    if (deferred->started++ >= sysconf(_SC_NPROCESSORS_ONLN))
        recipe->after = deferred->last_started;
    deferred->last_started = recipe;
    recipe->has_thread = pthread_create(&recipe->thread, NULL, run, recipe) == 0;
}

static int swap_for_stand_in(struct bpf_program *program, struct bpf_prog_load_opts *options,
                             long cookie) {
    struct deferred *deferred = (struct deferred *)cookie; /* NOLINT(performance-no-int-to-ptr) */
    struct recipe *recipe = recipe_for(deferred, program);
    options->prog_flags |= section_of(program)->flags;
    keep_code(recipe, options);
    if (recipe->hastened)
        start(deferred, recipe);

    options->func_info_cnt = options->line_info_cnt = 0;
    struct bpf_insn return_zero[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K},
                                     {.code = BPF_JMP | BPF_EXIT}};
    return bpf_program__set_insns(program, return_zero, COUNT_OF(return_zero));
}

struct deferred *deferred_new(void) {
    struct deferred *deferred = NEW(struct deferred);
    LIBBPF_OPTS(libbpf_prog_handler_opts, options, .cookie = (long)deferred,
                .prog_prepare_load_fn = swap_for_stand_in);
    for (size_t i = 0; i < COUNT_OF(sections); i++)
        deferred->handlers[i] = libbpf_register_prog_handler(sections[i].name, sections[i].type,
                                                             sections[i].attach_type, &options);
    return deferred;
}

int deferred_aim(struct bpf_program *program) {
    const char *hook = text_after(bpf_program__section_name(program), section_of(program)->name);
    return *hook ? bpf_program__set_attach_target(program, 0, hook) : 0;
}

void deferred_hasten(struct deferred *deferred, const struct bpf_program *program) {
    recipe_for(deferred, program)->hastened = true;
}

int deferred_finish(struct deferred *deferred, const struct bpf_program *program) {
    struct recipe *recipe = recipe_for(deferred, program);
    load_once(recipe);
    if (recipe->result < 0)
        return recipe->result;
    if (!recipe->installed) {
        if (dup3(recipe->result, bpf_program__fd(program), O_CLOEXEC) < 0)
            return negative_errno();
        close(recipe->result);
        recipe->installed = true;
    }
    return bpf_program__fd(program);
}

void deferred_stop(struct deferred *deferred) {
    for (size_t i = 0; deferred && i < MAX_PROGRAMS; i++)
        if (deferred->recipes[i].has_thread)
            pthread_join(deferred->recipes[i].thread, NULL);
}

void deferred_free(struct deferred *deferred) {
    if (!deferred)
        return;
    for (size_t i = 0; i < COUNT_OF(sections); i++)
        libbpf_unregister_prog_handler(deferred->handlers[i]);
    for (struct recipe *recipe = deferred->recipes; recipe->program; recipe++) {
        discard_code(recipe);
        if (recipe->result > 0 && !recipe->installed)
            close(recipe->result);
    }
    free(deferred);
}
