/* Where the target samplers meet src/memory. */
#include "profiler/internal.h"

#include <inttypes.h>
#include <sys/wait.h>

#include "profile/unit.h"
#include "util/log.h"

static const uint32_t feature_flags[MEMORY_FEATURES] = {
    [MEMORY_GROWTH] = TARGET_GROWTH,
    [MEMORY_LARGE] = TARGET_LARGE,
    [MEMORY_HEAP] = TARGET_HEAP,
};

void target_sampler_publish_memory_settings(struct target_sampler *sampling) {
    unsigned kinds = target_config_kinds(&sampling->config);
    sampling->slot->heap_sample = sampling->config.heap_sample;
    sampling->slot->large_alloc = sampling->config.large_alloc;
    sampling->slot->flags |= (kinds & PROFILE_BIT(PROFILE_MEMORY) ? TARGET_GROWTH : 0) |
                             (kinds & PROFILE_BIT(PROFILE_LARGE) ? TARGET_LARGE : 0) |
                             (kinds & PROFILE_BIT(PROFILE_HEAP) ? TARGET_HEAP : 0);
}

void sampler_update_memory_hooks(struct sampler *sampler) {
    uint32_t configured = 0;
    uint32_t needed = 0;
    uint64_t heap_sample = 0;
    for (size_t i = 0; i < TARGET_SLOTS; i++) {
        const struct target_sampler *sampling = sampler->samplings[i];
        uint32_t flags = sampling ? sampling->slot->flags : 0;
        configured |= flags;
        sampler->memory.probes_allocators |= sampling && sampling->config.heap_uprobes;
        /* A one-off is stopped only for the moment before its recording. */
        if (!sampling || (sampling->stopped && !sampler->one_off))
            continue;
        /* Uprobes are slow to attach, and idle ones are free, so they do not wait for a process. */
        needed |= sampling->started && sampling->populated ? flags : flags & TARGET_HEAP;
        if (flags & TARGET_HEAP && (heap_sample == 0 || sampling->config.heap_sample < heap_sample))
            heap_sample = sampling->config.heap_sample;
    }

    for (int feature = 0; feature < MEMORY_FEATURES; feature++) {
        struct error error;
        if (!(configured & feature_flags[feature]))
            memory_programs_rest(&sampler->memory, feature);
        else if (memory_programs_use(&sampler->memory, sampler->programs, feature,
                                     needed & feature_flags[feature], &error) < 0)
            log_error("%s", error.text);
    }
    heap_probes_want(sampler->heap_probes, heap_sample);
}

static bool is_own_child(pid_t pid) {
    return waitid(P_PID, (id_t)pid, &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT) == 0;
}

void target_sampler_examine_heap(struct target_sampler *sampling, pid_t pid) {
    /* A one-off's command is held back until then, and gets the library as it starts. */
    bool is_held = sampling->sampler->one_off && !sampling->started && is_own_child(pid);
    if (sampling->slot->flags & TARGET_HEAP && !is_held)
        heap_probes_examine(sampling->sampler->heap_probes, pid, sampling->slot->id,
                            &sampling->config, sampling->started || sampling->stopped);
}

void target_sampler_log_large(const struct target_sampler *sampling,
                              const struct stack_namer *namer, const struct stack_header *stack,
                              uint64_t bytes) {
    char frames[3500] = "";
    size_t length = 0;
    for (size_t depth = 0; length < sizeof(frames); depth++) {
        CLEANUP(freep) char *frame = stack_namer_last_frame(namer, depth);
        if (!frame)
            break;
        length += (size_t)snprintf(frames + length, sizeof(frames) - length, "%s%s",
                                   depth ? " < " : "", frame);
    }
    log_message(LOG_NOTICE, sampling->name,
                "large allocation of %s (%" PRIu64 " bytes) by %.*s[%" PRIu32 "], thread %.*s: %s",
                unit_format(unit_of(UNIT_BYTES), (double)bytes).text, bytes, COMM_SIZE,
                stack->process_name, stack->pid, COMM_SIZE, stack->thread_name, frames);
}
