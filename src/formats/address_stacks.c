#include "formats/address_stacks.h"

#include <inttypes.h>

#include "process/procfs.h"
#include "profile/frame.h"
#include "util/compare.h"
#include "util/text.h"

static void free_symbol(void *symbol) {
    if (symbol)
        named_stack_clear(symbol);
    free(symbol);
}

void address_stacks_name(struct address_stacks *stacks, uint64_t address,
                         struct named_stack *frames) {
    free_symbol(table_put(&stacks->symbols, address, xmemdup(frames, sizeof(*frames))));
    *frames = (struct named_stack){0};
}

void address_stacks_clear(struct address_stacks *stacks) {
    VECTOR_CLEAR(&stacks->addresses);
    VECTOR_CLEAR(&stacks->stacks);
    VECTOR_FOREACH (mapping, &stacks->mappings)
        free(mapping->path);
    VECTOR_CLEAR(&stacks->mappings);
    table_clear(&stacks->symbols, free_symbol);
}

void address_stacks_begin(struct address_stacks *stacks, double weight) {
    VECTOR_PUSH(&stacks->stacks,
                (struct address_stack){.first = stacks->addresses.count, .weight = weight});
}

void address_stacks_push(struct address_stacks *stacks, uint64_t address) {
    VECTOR_PUSH(&stacks->addresses, address);
    stacks->stacks.items[stacks->stacks.count - 1].depth++;
}

bool address_stacks_take_mapping(struct address_stacks *stacks, const char *line) {
    CLEANUP(freep) char *padded = xasprintf("%s ", line);
    struct procfs_mapping mapping;
    if (!procfs_parse_mapping(padded, &mapping))
        return text_after(line, "build=");
    CLEANUP(freep) char *path = xstrdup(mapping.path);
    if (text_ends_with(text_trim(path), " (deleted)"))
        *strrchr(path, ' ') = '\0';
    if (mapping.executable && *basename(path))
        VECTOR_PUSH(&stacks->mappings, (struct address_mapping){.start = mapping.start,
                                                                .end = mapping.end,
                                                                .offset = mapping.offset,
                                                                .path = TAKE(path)});
    return true;
}

static int compare_mappings(const void *a, const void *b) {
    return COMPARE(((const struct address_mapping *)a)->start,
                   ((const struct address_mapping *)b)->start);
}

static int compare_to_mapping(const void *key, const void *item) {
    uint64_t address = *(const uint64_t *)key;
    const struct address_mapping *mapping = item;
    return address < mapping->start ? -1 : address >= mapping->end;
}

/* The mapping that the user's binary stands for: one of its name, or else the program's own. */
static const struct address_mapping *mapping_of_binary(const struct address_stacks *stacks,
                                                       const char *path) {
    VECTOR_FOREACH (mapping, &stacks->mappings)
        if (text_equal(basename(mapping->path), basename(path)))
            return mapping;
    VECTOR_FOREACH (mapping, &stacks->mappings)
        if (mapping->path[0] == '/' && !strstr(basename(mapping->path), ".so"))
            return mapping;
    return NULL;
}

/* Lists the mapping's file for the namer. Of two files with one name, one goes by its path. */
static const char *module_of(const struct address_mapping *mapping, const char *path,
                             json_t *modules) {
    const char *name = basename(mapping->path);
    const char *known = json_string_value(json_object_get(json_object_get(modules, name), "path"));
    if (known && !text_equal(known, path))
        name = mapping->path;
    if (modules && !json_object_get(modules, name))
        json_object_set_new(modules, name, json_pack("{s:s}", "path", path));
    return name;
}

static bool is_allocator(const struct address_mapping *mapping) {
    return mapping && (text_after(basename(mapping->path), "libjemalloc") ||
                       text_after(basename(mapping->path), "libtcmalloc"));
}

static const struct address_mapping *find_mapping(const struct address_stacks *stacks,
                                                  uint64_t address) {
    if (stacks->mappings.count == 0)
        return NULL;
    return bsearch(&address, stacks->mappings.items, stacks->mappings.count,
                   sizeof(*stacks->mappings.items), compare_to_mapping);
}

/* Returns whether the file has a name for the address. */
static bool push_symbol(const struct address_stacks *stacks, uint64_t address,
                        struct named_stack *named) {
    const struct named_stack *symbol = table_get(&stacks->symbols, address);
    for (size_t i = 0; symbol && i < symbol->frames.count; i++) {
        const char *name = named_stack_name(symbol, i);
        named_stack_push(named, name, strlen(name), symbol->frames.items[i].suffix);
    }
    return symbol != NULL;
}

static char *place(const struct address_mapping *mapping, const struct address_mapping *own,
                   uint64_t address, struct import *import) {
    if (!mapping)
        return xasprintf("0x%" PRIx64, address);
    const char *path = own && text_equal(own->path, mapping->path) ? import->binary : mapping->path;
    return xasprintf("%s@0x%" PRIx64, module_of(mapping, path, import->modules),
                     address - mapping->start + mapping->offset);
}

static void add_stack(const struct address_stacks *stacks, const struct address_stack *stack,
                      const struct address_mapping *own, struct import *import) {
    CLEANUP(named_stack_clear) struct named_stack named = {0};
    for (size_t i = 0; i < stack->depth; i++) {
        uint64_t listed = stacks->addresses.items[stack->first + i];
        /* A return address can lie past the end of its function. */
        uint64_t address = listed - (i > 0 || import->has_allocator_frames);
        const struct address_mapping *mapping = find_mapping(stacks, address);
        if (import->has_allocator_frames && named.frames.count == 0 && i + 1 < stack->depth &&
            is_allocator(mapping))
            continue;
        /* Tools differ in which of the two they look up. */
        uint64_t likely = i == 0 || stacks->are_adjusted ? listed : listed - 1;
        if (push_symbol(stacks, likely, &named) ||
            push_symbol(stacks, likely == listed ? listed - 1 : listed, &named))
            continue;
        CLEANUP(freep) char *frame = place(mapping, own, address, import);
        named_stack_push_text(&named, frame);
    }
    if (stack->depth == 0)
        named_stack_push_text(&named, FRAME_UNKNOWN);
    named_stack_flush(&named, import->profile, stack->weight);
}

void address_stacks_import(struct address_stacks *stacks, struct import *import) {
    if (stacks->mappings.count > 0)
        qsort(stacks->mappings.items, stacks->mappings.count, sizeof(*stacks->mappings.items),
              compare_mappings);
    else if (stacks->symbols.count == 0)
        import_remark(import,
                      "it ends before its list of mappings, so stacks may be missing, and only a "
                      "program that is not position-independent can be given names, with -e");
    const struct address_mapping *own =
        import->binary ? mapping_of_binary(stacks, import->binary) : NULL;
    VECTOR_FOREACH (stack, &stacks->stacks)
        if (stack->weight > 0)
            add_stack(stacks, stack, own, import);
}
