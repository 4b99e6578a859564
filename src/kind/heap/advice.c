#include "kind/heap/advice.h"

#include "symbols/probe_site.h"
#include "util/log.h"

void heap_advice_clear(struct heap_advice *advice) {
    VECTOR_CLEAR(&advice->unchecked);
}

void heap_advice_await(struct heap_advice *advice) {
    advice->searches++;
}

static void advise_preloading(const struct heap_advice *advice) {
    log_message(LOG_WARNING, advice->target,
                "its heap profile will be empty until it is restarted with the heap library: add "
                "Environment=LD_PRELOAD=%s to its unit, or start it with 'stackctl run --heap'. "
                "Without a restart, or if it links its allocator statically, use "
                "'stackctl record -p %d --profiles heap' for a short time",
                advice->heap_library, advice->lacking);
}

void heap_advice_conclude(struct heap_advice *advice, struct binary_registry *registry,
                          struct file_search *search, bool has_heap_library) {
    if (has_heap_library) {
        advice->is_served = true;
        binary_registry_add(registry, search->files.items);
        VECTOR_PUSH(&advice->unchecked,
                    (struct library_user){search->pid, search->files.items->id});
    } else if (search->files.count > 0) {
        advice->lacking = search->pid;
    }
    if (--advice->searches == 0 && !advice->is_served && advice->lacking) {
        advice->is_served = true;
        advise_preloading(advice);
    }
}

static bool defines_malloc(const struct binary *binary) {
    size_t count = 0;
    const struct probe_site *sites =
        binary && binary->index ? binary_index_probe_sites(binary->index, &count) : NULL;
    for (size_t i = 0; i < count; i++)
        if (sites[i].role == PROBE_MALLOC)
            return true;
    return false;
}

/* The loader prefers an executable's functions even to those of a preloaded library. */
void heap_advice_check_users(struct heap_advice *advice, struct binary_registry *registry) {
    for (size_t i = advice->unchecked.count; i-- > 0;) {
        struct library_user user = advice->unchecked.items[i];
        const struct binary *exe = binary_registry_use(registry, user.exe);
        if (exe && exe->awaiting_table)
            continue;
        VECTOR_SWAP_REMOVE(&advice->unchecked, i);
        if (advice->knows_of_own_malloc || !defines_malloc(exe))
            continue;
        advice->knows_of_own_malloc = true;
        log_message(LOG_WARNING, advice->target,
                    "process %d has a malloc of its own, which the heap library cannot replace. "
                    "Start it without the library, and use 'stackctl record -p PID --profiles "
                    "heap' for a short time",
                    user.pid);
    }
}
