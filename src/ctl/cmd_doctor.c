/* Tries each thing that profiling needs, for real where it can. */
#include <fcntl.h>
#include <libgen.h>
#include <sys/statvfs.h>

#include "binary/kallsyms.h"
#include "control/client.h"
#include "ctl/commands.h"
#include "kernel/host.h"
#include "kernel/programs.h"
#include "kernel/ticker.h"
#include "util/clock.h"
#include "util/text.h"

enum verdict {
    VERDICT_OK,
    VERDICT_WARNING, /* profiles will be poorer */
    VERDICT_FAILED,
    VERDICT_UNTRIED,
};

struct doctor {
    const char *config_path;
    bool config_named;
    struct config *config;
    bool may_load;
    struct programs *programs;
};

#define SAY(verdict, note, ...) (error_format(note, __VA_ARGS__), verdict)

static enum verdict check_config(struct doctor *doctor, struct error *note) {
    const char *path = doctor->config_path;
    if (config_load(path, &doctor->config, note) < 0) {
        doctor->config = config_new();
        if (doctor->config_named || access(path, F_OK) == 0)
            return VERDICT_FAILED;
        return SAY(VERDICT_WARNING, note, "there is no %s; the daemon needs one", path);
    }
    size_t count = doctor->config->targets.count;
    if (count == 0)
        return SAY(VERDICT_WARNING, note, "%s has no [target NAME]; see stackd.conf(5)", path);
    return SAY(VERDICT_OK, note, "%s, %zu target%s", path, count, count == 1 ? "" : "s");
}

static enum verdict check_kernel(struct doctor *doctor, struct error *note) {
    struct kernel_version version = kernel_version_running();
    doctor->may_load = host_check_kernel(version, doctor->config->allow_unsafe_kernel, note) >= 0;
    if (!doctor->may_load)
        return VERDICT_FAILED;
    bool freezes = kernel_version_freezes(version);
    return SAY(freezes ? VERDICT_WARNING : VERDICT_OK, note, "Linux %u.%u.%u%s", version.major,
               version.minor, version.patch,
               freezes ? " can freeze when sampled, and allow_unsafe_kernel is on" : "");
}

static enum verdict check_btf(struct doctor *doctor, struct error *note) {
    if (host_check_btf(note) >= 0)
        return SAY(VERDICT_OK, note, HOST_BTF_PATH);
    doctor->may_load = false;
    return VERDICT_FAILED;
}

static enum verdict check_privileges(struct doctor *doctor, struct error *note) {
    if (host_check_privileges(note) >= 0)
        return SAY(VERDICT_OK, note, "may load tracing programs");
    doctor->may_load = false;
    return VERDICT_FAILED;
}

static enum verdict check_programs(struct doctor *doctor, struct error *note) {
    if (!doctor->may_load)
        return VERDICT_UNTRIED;
    if (programs_load(STACK_BLOCK_SIZE, ~0U, &doctor->programs, note) < 0 ||
        programs_set_attached(doctor->programs, HOOKS_PROCESSES, true, note) < 0 ||
        programs_unwinder_fd(doctor->programs, UNWINDER_THREADS, note) < 0)
        return VERDICT_FAILED;
    return SAY(VERDICT_OK, note, "the kernel accepts them");
}

static enum verdict check_on_cpu(struct doctor *doctor, struct error *note) {
    struct ticker ticker = {0};
    if (!doctor->programs)
        return VERDICT_UNTRIED;
    if (ticker_set(&ticker, doctor->programs, 1, note) < 0)
        return VERDICT_FAILED;
    size_t cpus = ticker.cpus;
    ticker_stop(&ticker);
    VECTOR_FOREACH (target, &doctor->config->targets)
        if (target->frequency > ticker_frequency_limit())
            return SAY(VERDICT_WARNING, note,
                       "%s will get %u Hz, not %u: raise kernel.perf_event_max_sample_rate",
                       target->name, ticker_frequency_limit(), target->frequency);
    return SAY(VERDICT_OK, note, "timers on %zu CPU%s", cpus, cpus == 1 ? "" : "s");
}

static enum verdict check_off_cpu(struct doctor *doctor, struct error *note) {
    if (!doctor->programs)
        return VERDICT_UNTRIED;
    if (programs_set_attached(doctor->programs, HOOKS_OFF_CPU, true, note) < 0)
        return VERDICT_FAILED;
    if (doctor->programs->resume_hook == RESUME_NONE)
        return SAY(VERDICT_WARNING, note,
                   "every context switch of a target costs a stack walk: use a kernel with "
                   "kprobes, or a newer one");
    return SAY(VERDICT_OK, note, "stacks are taken on resume, by %s",
               doctor->programs->resume_hook == RESUME_KPROBE ? "a kprobe" : "sched_exit_tp");
}

static enum verdict check_binaries(struct doctor *doctor, struct error *note) {
    if (!doctor->programs)
        return VERDICT_UNTRIED;
    CLEANUP(closedirp) DIR *files = opendir("/proc/self/map_files");
    struct dirent *entry = NULL;
    while (files && (entry = readdir(files)) && entry->d_name[0] == '.')
        continue;
    CLEANUP(closep)
    int fd = entry ? openat(dirfd(files), entry->d_name, O_PATH | O_CLOEXEC) : -1;
    if (fd < 0)
        return SAY(
            VERDICT_FAILED, note,
            "cannot open /proc/PID/map_files: mount /proc, and grant CAP_CHECKPOINT_RESTORE");
    return SAY(VERDICT_OK, note, "can be opened through /proc/PID/map_files");
}

static enum verdict check_kernel_names(struct doctor *doctor, struct error *note) {
    CLEANUP(kallsyms_freep) struct kallsyms *symbols = NULL;
    if (!doctor->programs)
        return VERDICT_UNTRIED;
    if (kallsyms_load("/proc/kallsyms", &symbols) < 0)
        return SAY(VERDICT_WARNING, note,
                   "kernel frames will have no names: grant CAP_SYSLOG, and set "
                   "kernel.kptr_restrict to 1");
    return SAY(VERDICT_OK, note, "/proc/kallsyms shows addresses");
}

static enum verdict check_output(struct doctor *doctor, struct error *note) {
    const char *path = doctor->config->output_dir;
    CLEANUP(freep) char *copy = xstrdup(path);
    struct statvfs disk;
    char *existing = copy;
    while (statvfs(existing, &disk) < 0) {
        if (errno != ENOENT || text_equal(existing, "/"))
            return SAY(VERDICT_FAILED, note, "%s: %m; fix it, or change output_dir", path);
        existing = dirname(existing);
    }
    if (disk.f_flag & ST_RDONLY || disk.f_bavail == 0)
        return SAY(VERDICT_FAILED, note, "%s is %s; fix it, or change output_dir", path,
                   disk.f_bavail ? "read-only" : "full");
    return SAY(VERDICT_OK, note, "%s, with %ju MiB free", path,
               (uintmax_t)(disk.f_bavail * disk.f_frsize >> 20));
}

static enum verdict check_daemon(struct doctor *doctor, struct error *note) {
    CLEANUP(freep) char *socket = config_find_socket(doctor->config_path);
    json_auto_t *status = NULL;
    if (control_call(socket, json_pack("{ss}", "command", "status"), 5 * USEC_PER_SEC, &status,
                     note) < 0)
        return VERDICT_WARNING;
    return SAY(VERDICT_OK, note, "running as PID %lld",
               json_integer_value(json_object_get(status, "pid")));
}

static const struct {
    const char *subject;
    enum verdict (*check)(struct doctor *doctor, struct error *note);
} checks[] = {
    {"config", check_config},
    {"kernel", check_kernel},
    {"BTF", check_btf},
    {"privileges", check_privileges},
    {"BPF programs", check_programs},
    {"on-CPU", check_on_cpu},
    {"off-CPU", check_off_cpu},
    {"binaries", check_binaries},
    {"kernel names", check_kernel_names},
    {"output", check_output},
    {"daemon", check_daemon},
};

int cmd_doctor(struct cli *cli) {
    static const char *const labels[] = {"ok", "warning", "FAILED", "-"};
    cli_parse_no_operands(cli, NULL);

    struct doctor doctor = {cli_config_path(cli), cli->config_path != NULL};
    bool failed = false;
    for (size_t i = 0; i < COUNT_OF(checks); i++) {
        struct error note = {"not tried"};
        enum verdict verdict = checks[i].check(&doctor, &note);
        printf("%-7s  %-12s  %s\n", labels[verdict], checks[i].subject, note.text);
        failed |= verdict == VERDICT_FAILED;
    }
    puts(failed ? "\nThis host cannot profile until what FAILED is mended."
                : "\nThis host can profile.");
    programs_free(doctor.programs);
    config_free(doctor.config);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
