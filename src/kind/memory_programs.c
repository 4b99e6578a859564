#include "kind/memory_programs.h"

#include <bpf/libbpf.h>
#include <string.h>

#include "bpf/abi/heap.h"
#include "bpf/memory.skel.h"
#include "util/memory_budget.h"
#include "util/text.h"

enum {
    MAX_PARTS = 6
};

/* The programs that attach by themselves come first, in the order in which to attach them. */
static const struct feature {
    const char *setting;
    size_t hook_count;
    const char *programs[MAX_PARTS];
    const char *maps[MAX_PARTS];
} features[MEMORY_FEATURES] = {
    [MEMORY_GROWTH] = {"memory", 1, {"on_rss_change"}, {"counter_parts", "cpu_offsets"}},
    [MEMORY_LARGE] = {"large_alloc", 2, {"on_mmap_unlock", "on_mmap_lock"}},
    [MEMORY_HEAP] = {"heap",
                     1,
                     {"on_address_space_end", "on_sample", "on_free", "on_allocator_call",
                      "on_allocator_return"},
                     {"held_blocks", "holders", "open_calls"}},
};

static bool is_listed(const char *const names[MAX_PARTS], const char *name) {
    for (size_t i = 0; i < MAX_PARTS && names[i]; i++)
        if (text_equal(names[i], name))
            return true;
    return false;
}

/* The first object's map that `map` stands for, or NULL. */
static const struct bpf_map *shared_map(const struct bpf_object *first, const struct bpf_map *map) {
    if (!bpf_map__is_internal(map))
        return bpf_object__find_map_by_name(first, bpf_map__name(map));
    return text_ends_with(bpf_map__name(map), ".bss") ? bpf_object__find_map_by_name(first, ".bss")
                                                      : NULL;
}

static int choose_maps(struct memory_bpf *skeleton, const struct bpf_object *first,
                       const struct feature *feature) {
    struct bpf_map *map;
    bpf_object__for_each_map (map, skeleton->obj) {
        const struct bpf_map *shared = shared_map(first, map);
        if (shared && bpf_map__value_size(shared) != bpf_map__value_size(map))
            return -EPROTO;
        int r = 0;
        if (shared)
            r = bpf_map__reuse_fd(map, bpf_map__fd(shared));
        else if (!bpf_map__is_internal(map) && map != skeleton->maps.memory_walks)
            r = bpf_map__set_autocreate(map, is_listed(feature->maps, bpf_map__name(map)));
        if (r < 0)
            return r;
    }
    return 0;
}

enum {
    HELD_BLOCK_BYTES = 120 /* with the kernel's overhead */
};

static int load(struct memory_programs *memory, const struct programs *programs,
                enum memory_feature which) {
    struct memory_bpf *skeleton = memory->features[which].skeleton = memory_bpf__open();
    if (!skeleton)
        return negative_errno();
    skeleton->rodata->block_count = programs->block_count;
    skeleton->rodata->counter_count = programs->counter_count;
    bpf_map__set_max_entries(
        skeleton->maps.held_blocks,
        (uint32_t)memory_share_count(MEMORY_HEAP_BLOCKS, HELD_BLOCK_BYTES, HEAP_MAX_BLOCKS));
    struct bpf_program *program;
    bpf_object__for_each_program (program, skeleton->obj)
        bpf_program__set_autoload(program,
                                  is_listed(features[which].programs, bpf_program__name(program)));

    if (!memory->probes_allocators) {
        bpf_program__set_autoload(skeleton->progs.on_allocator_call, false);
        bpf_program__set_autoload(skeleton->progs.on_allocator_return, false);
    }

    int r = choose_maps(skeleton, programs->object, &features[which]);
    if (r >= 0)
        r = memory_bpf__load(skeleton);
    if (r >= 0 && which == MEMORY_HEAP)
        memory->heap = (struct heap_programs){bpf_map__fd(skeleton->maps.held_blocks),
                                              bpf_map__fd(skeleton->maps.holders),
                                              skeleton->progs.on_sample,
                                              skeleton->progs.on_free,
                                              skeleton->progs.on_allocator_call,
                                              skeleton->progs.on_allocator_return};
    return r;
}

static int attach(struct memory_programs *memory, enum memory_feature which) {
    struct bpf_link **links = memory->features[which].links;
    for (size_t i = 0; i < features[which].hook_count; i++) {
        if (!links[i])
            links[i] = bpf_program__attach(bpf_object__find_program_by_name(
                memory->features[which].skeleton->obj, features[which].programs[i]));
        if (!links[i])
            return negative_errno();
    }
    return 0;
}

void memory_programs_rest(struct memory_programs *memory, enum memory_feature feature) {
    for (size_t i = MEMORY_HOOKS; i-- > 0;)
        bpf_link__destroy(TAKE(memory->features[feature].links[i]));
}

int memory_programs_use(struct memory_programs *memory, const struct programs *programs,
                        enum memory_feature feature, bool attached, struct error *error) {
    if (memory->features[feature].failed)
        return 0;
    int r = memory->features[feature].skeleton ? 0 : load(memory, programs, feature);
    if (r >= 0 && attached)
        r = attach(memory, feature);
    if (r < 0 || !attached)
        memory_programs_rest(memory, feature);
    if (r >= 0)
        return 0;
    memory->features[feature].failed = true;
    return error_set(error, r, "'%s' will record nothing: the kernel refused its programs: %s",
                     features[feature].setting, strerror(-r));
}

void memory_programs_clear(struct memory_programs *memory) {
    for (int feature = 0; feature < MEMORY_FEATURES; feature++) {
        memory_programs_rest(memory, feature);
        memory_bpf__destroy(memory->features[feature].skeleton);
    }
    *memory = (struct memory_programs){0};
}
