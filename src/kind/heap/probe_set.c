#include "kind/heap/probe_set.h"

#include <bpf/libbpf.h>
#include <fcntl.h>
#include <string.h>

#include "kernel/host.h"
#include "process/facts.h"

/* In the order of attaching: nothing is noted before the probes that finish with it are there. */
enum stage {
    STAGE_FREES,
    STAGE_RETURNS,
    STAGE_CALLS,
    STAGE_SAMPLES,
};

static void detach(struct probe_set *set) {
    bpf_link__destroy(TAKE(set->sample_link));
    while (set->links.count > 0)
        bpf_link__destroy(set->links.items[--set->links.count]);
}

void probe_set_clear(struct probe_set *set) {
    detach(set);
    VECTOR_CLEAR(&set->links);
    VECTOR_FOREACH (file, &set->files) {
        closep(&file->fd);
        VECTOR_CLEAR(&file->sites);
    }
    VECTOR_CLEAR(&set->files);
    free(TAKE(set->name));
}

void probe_set_add_file(struct probe_set *set, struct binary_registry *registry,
                        struct mapped_file *file) {
    VECTOR_FOREACH (known, &set->files)
        if (known->binary == file->id)
            return;
    VECTOR_PUSH(&set->files,
                (struct probed_file){fcntl(file->fd, F_DUPFD_CLOEXEC, 0), file->id, file->key});
    binary_registry_add(registry, file);
}

static bool is_wanted(const struct probe_set *set, enum probe_role role) {
    bool is_library_probe = role == PROBE_SAMPLE || role == PROBE_SAMPLED_FREE;
    return is_library_probe == (set->pid == PROBE_EVERY_PROCESS);
}

int probe_set_find_sites(struct probe_set *set, struct binary_registry *registry,
                         struct error *error) {
    VECTOR_FOREACH (file, &set->files) {
        const struct binary *binary = binary_registry_use(registry, file->binary);
        if (binary && binary->awaiting_table)
            return -EAGAIN;
    }

    unsigned roles = 0;
    VECTOR_FOREACH (file, &set->files) {
        const struct binary *binary = binary_registry_use(registry, file->binary);
        if (!binary || !binary->index)
            return error_set(error, -ENOEXEC, "a binary could not be read");
        size_t count;
        const struct probe_site *sites = binary_index_probe_sites(binary->index, &count);
        for (size_t i = 0; i < count; i++) {
            if (sites[i].role > PROBE_GO || !is_wanted(set, sites[i].role))
                continue;
            roles |= 1U << sites[i].role;
            VECTOR_PUSH(&file->sites, sites[i]);
        }
    }
    if (roles & 1U << PROBE_GO)
        return error_set(error, -EOPNOTSUPP,
                         "it is a Go program, which return probes would crash; use 'memory'");
    if (!(roles & (1U << PROBE_FREE | 1U << PROBE_SAMPLED_FREE)))
        return error_set(error, -ENOENT, "it has no symbols for malloc and free; use 'memory'");
    set->has_sites = true;
    return 0;
}

static const struct bpf_program *program_for(const struct heap_programs *programs,
                                             const struct probe_site *site, enum stage stage,
                                             unsigned rate) {
    if (site->role == PROBE_SAMPLE)
        return stage == STAGE_SAMPLES && site->rate == rate ? programs->on_sample : NULL;
    if (site->role == PROBE_FREE || site->role == PROBE_SAMPLED_FREE)
        return stage == STAGE_FREES ? programs->on_free : NULL;
    return stage == STAGE_RETURNS ? programs->on_return
           : stage == STAGE_CALLS ? programs->on_call
                                  : NULL;
}

static int attach_stage(struct probe_set *set, const struct probed_file *file,
                        const struct heap_programs *programs, enum stage stage) {
    char path[32];
    snprintf(path, sizeof(path), "/proc/self/fd/%d", file->fd);
    VECTOR_FOREACH (site, &file->sites) {
        const struct bpf_program *program = program_for(programs, site, stage, set->rate);
        if (!program || (stage == STAGE_SAMPLES && set->sample_link))
            continue;
        LIBBPF_OPTS(bpf_uprobe_opts, options, .ref_ctr_offset = site->semaphore,
                    .bpf_cookie = site->role, .retprobe = stage == STAGE_RETURNS);
        struct bpf_link *link =
            bpf_program__attach_uprobe_opts(program, set->pid, path, site->offset, &options);
        if (!link)
            return negative_errno();
        if (stage == STAGE_SAMPLES)
            set->sample_link = link;
        else
            VECTOR_PUSH(&set->links, link);
    }
    return 0;
}

/* From Linux 6.11 a return probe makes a system call in the target. Until commit cf6cb56ef244 in
 * 6.14, and its backports, that had to get past the target's seccomp filter (CVE-2025-21834). */
static bool returns_are_filtered(struct kernel_version kernel) {
    return kernel.major == 6 && (kernel.minor == 11 || (kernel.minor == 12 && kernel.patch < 14) ||
                                 (kernel.minor == 13 && kernel.patch < 3));
}

int probe_set_apply(struct probe_set *set, const struct heap_programs *programs, unsigned rate,
                    struct error *error) {
    if (set->rate == 0 && set->pid != PROBE_EVERY_PROCESS &&
        returns_are_filtered(kernel_version_running()) && process_has_seccomp(set->pid))
        return error_set(error, -EOPNOTSUPP,
                         "on this kernel, return probes crash a process that has a seccomp filter; "
                         "use 'memory'");

    /* A change of rate leaves the other probes alone: a missed free would look like a leak. */
    int first = set->rate == 0 ? STAGE_FREES : STAGE_SAMPLES;
    bpf_link__destroy(TAKE(set->sample_link));
    set->rate = rate;
    int r = 0;
    for (int stage = first; stage <= STAGE_SAMPLES && rate != 0; stage++)
        for (size_t i = 0; i < set->files.count && r >= 0; i++)
            r = attach_stage(set, &set->files.items[i], programs, stage);
    if (r < 0 || rate == 0)
        detach(set);
    if (r >= 0)
        return 0;
    return error_set(error, r, "cannot attach a uprobe: %s%s", strerror(-r),
                     r == -EACCES || r == -EPERM ? "; that takes CAP_SYS_ADMIN" : "");
}

bool probe_set_is_stale(const struct probe_set *set) {
    const struct probed_file *file = set->files.items;
    struct stat now;
    return fstat(file->fd, &now) == 0 && ((uint64_t)now.st_mtim.tv_sec << 30 |
                                          (uint64_t)now.st_mtim.tv_nsec) != file->key.modified;
}
