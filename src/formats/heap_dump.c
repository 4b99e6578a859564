#include "formats/heap_dump.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>

#include "process/procfs.h"
#include "profile/frame.h"
#include "util/compare.h"
#include "util/text.h"

#define MAPPINGS_TITLE "MAPPED_LIBRARIES:"

struct dump_stack {
    size_t first; /* in `addresses` */
    size_t depth;
    double weight;
    bool is_weighed;
};

struct dump_mapping {
    uint64_t start;
    uint64_t end;
    uint64_t offset;
    char *path;
};

struct heap_dump {
    bool wants_alloc;
    uint64_t rate;
    VECTOR(uint64_t) addresses; /* innermost first */
    VECTOR(struct dump_stack) stacks;
    VECTOR(struct dump_mapping) mappings;
};

static void heap_dump_clear(struct heap_dump *dump) {
    VECTOR_CLEAR(&dump->addresses);
    VECTOR_CLEAR(&dump->stacks);
    VECTOR_FOREACH (mapping, &dump->mappings)
        free(mapping->path);
    VECTOR_CLEAR(&dump->mappings);
}

static const char *skip_space(const char *text) {
    return text + strspn(text, " \t\r\n");
}

bool heap_dump_starts_with(struct span head, const char *prefix) {
    const char *text = skip_space(head.text);
    while (*text == '#')
        text = skip_space(text + strcspn(text, "\r\n"));
    return text_after(text, prefix);
}

static bool take_sign(const char **text, char sign) {
    *text = skip_space(*text);
    return **text == sign && ++*text;
}

static bool take_number(const char **text, int base, uint64_t *number) {
    char *end;
    *text = skip_space(*text);
    if (!isdigit((unsigned char)**text))
        return false;
    errno = 0;
    *number = strtoull(*text, &end, base);
    *text = end;
    return errno == 0;
}

bool heap_dump_parse_rate(const char *text, uint64_t *rate) {
    return take_number(&text, 10, rate) && *text == '\0';
}

static bool take_pair(const char **text, struct dump_counts *counts) {
    return take_number(text, 10, &counts->blocks) && take_sign(text, ':') &&
           take_number(text, 10, &counts->bytes);
}

bool heap_dump_take_counts(const char **text, struct dump_counts counts[2]) {
    return take_pair(text, &counts[0]) && take_sign(text, '[') && take_pair(text, &counts[1]) &&
           take_sign(text, ']');
}

bool heap_dump_take_stack(struct heap_dump *dump, const char *text) {
    if (!take_sign(&text, '@'))
        return false;
    struct dump_stack stack = {dump->addresses.count};
    for (uint64_t address; take_number(&text, 16, &address); stack.depth++)
        VECTOR_PUSH(&dump->addresses, address);
    /* A damaged stack still ends the one before, which must not get its counts. */
    stack.is_weighed = *text != '\0';
    VECTOR_PUSH(&dump->stacks, stack);
    return *text == '\0';
}

void heap_dump_weigh(struct heap_dump *dump, const struct dump_counts counts[2]) {
    struct dump_stack *stack =
        dump->stacks.count ? &dump->stacks.items[dump->stacks.count - 1] : NULL;
    if (!stack || stack->is_weighed)
        return;
    struct dump_counts wanted = counts[dump->wants_alloc];
    stack->is_weighed = true;
    stack->weight = (double)wanted.bytes;
    /* Each block stands for all those of its size that were not sampled. */
    if (dump->rate != 0 && wanted.blocks != 0 && wanted.bytes != 0)
        stack->weight /= -expm1(-(double)wanted.bytes / (double)wanted.blocks / (double)dump->rate);
    stack->weight = round(stack->weight);
}

static bool take_mapping(struct heap_dump *dump, const char *line) {
    CLEANUP(freep) char *padded = xasprintf("%s ", line);
    struct procfs_mapping mapping;
    if (!procfs_parse_mapping(padded, &mapping))
        return text_after(line, "build=");
    CLEANUP(freep) char *path = xstrdup(mapping.path);
    if (text_ends_with(text_trim(path), " (deleted)"))
        *strrchr(path, ' ') = '\0';
    if (mapping.executable && *basename(path))
        VECTOR_PUSH(&dump->mappings,
                    (struct dump_mapping){mapping.start, mapping.end, mapping.offset, TAKE(path)});
    return true;
}

static int read_lines(struct heap_dump *dump, const struct dump_syntax *syntax, struct input *input,
                      struct import *import, struct error *error) {
    enum {
        HEADER,
        STACKS,
        MAPPINGS
    } part = HEADER;
    struct span line;
    int r;
    while ((r = input_next_line(input, &line, error)) > 0) {
        const char *text = text_trim(line.text);
        if (!*text || *text == '#')
            continue;
        if (part == HEADER) {
            r = syntax->parse_header(text, &dump->rate, error);
            if (r < 0)
                return r;
            part = STACKS;
        } else if (text_equal(text, MAPPINGS_TITLE)) {
            part = MAPPINGS;
        } else if (!(part == STACKS ? syntax->parse_line(dump, text) : take_mapping(dump, text))) {
            skipped_lines_add(&import->skipped, input, (struct span){line.text, strlen(line.text)});
        }
    }
    return r;
}

static int compare_mappings(const void *a, const void *b) {
    return COMPARE(((const struct dump_mapping *)a)->start,
                   ((const struct dump_mapping *)b)->start);
}

static int compare_to_mapping(const void *key, const void *item) {
    uint64_t address = *(const uint64_t *)key;
    const struct dump_mapping *mapping = item;
    return address < mapping->start ? -1 : address >= mapping->end;
}

/* The mapping that the user's binary stands for: one of its name, or else the program's own. */
static const struct dump_mapping *mapping_of_binary(const struct heap_dump *dump,
                                                    const char *path) {
    VECTOR_FOREACH (mapping, &dump->mappings)
        if (text_equal(basename(mapping->path), basename(path)))
            return mapping;
    VECTOR_FOREACH (mapping, &dump->mappings)
        if (mapping->path[0] == '/' && !strstr(basename(mapping->path), ".so"))
            return mapping;
    return NULL;
}

/* Lists the mapping's file for the namer. Of two files with one name, one goes by its path. */
static const char *module_of(const struct dump_mapping *mapping, const char *path,
                             json_t *modules) {
    const char *name = basename(mapping->path);
    const char *known = json_string_value(json_object_get(json_object_get(modules, name), "path"));
    if (known && !text_equal(known, path))
        name = mapping->path;
    if (modules && !json_object_get(modules, name))
        json_object_set_new(modules, name, json_pack("{s:s}", "path", path));
    return name;
}

static bool is_allocator(const struct dump_mapping *mapping) {
    return mapping && (text_after(basename(mapping->path), "libjemalloc") ||
                       text_after(basename(mapping->path), "libtcmalloc"));
}

static void add_stacks(const struct heap_dump *dump, struct import *import) {
    const struct dump_mapping *own =
        import->binary ? mapping_of_binary(dump, import->binary) : NULL;
    frame_list frames = {0};
    VECTOR_FOREACH (stack, &dump->stacks) {
        for (size_t i = 0; i < stack->depth && stack->weight > 0; i++) {
            /* They are return addresses, which can lie past the end of their function. */
            uint64_t address = dump->addresses.items[stack->first + i] - 1;
            const struct dump_mapping *mapping =
                dump->mappings.count == 0
                    ? NULL
                    : bsearch(&address, dump->mappings.items, dump->mappings.count,
                              sizeof(*mapping), compare_to_mapping);
            if (frames.count == 0 && i + 1 < stack->depth && is_allocator(mapping))
                continue;
            bool is_own = own && mapping && text_equal(own->path, mapping->path);
            CLEANUP(freep)
            char *frame =
                mapping ? xasprintf("%s@0x%" PRIx64,
                                    module_of(mapping, is_own ? import->binary : mapping->path,
                                              import->modules),
                                    address - mapping->start + mapping->offset)
                        : xasprintf("0x%" PRIx64, address);
            frame_list_push(&frames, import->profile, frame, strlen(frame), "");
        }
        if (stack->depth == 0 && stack->weight > 0)
            frame_list_push(&frames, import->profile, FRAME_UNKNOWN, strlen(FRAME_UNKNOWN), "");
        frame_list_flush_reversed(&frames, import->profile, stack->weight);
    }
    VECTOR_CLEAR(&frames);
}

int heap_dump_read(const struct dump_syntax *syntax, struct input *input, struct import *import,
                   struct error *error) {
    CLEANUP(heap_dump_clear)
    struct heap_dump dump = {.wants_alloc = import->wanted == PROFILE_TYPE(TYPE_ALLOC)};
    import->type = PROFILE_TYPE(dump.wants_alloc ? TYPE_ALLOC : TYPE_HEAP);
    import->unit = unit_of(UNIT_BYTES);
    int r = read_lines(&dump, syntax, input, import, error);
    if (r < 0)
        return r;

    if (dump.mappings.count == 0)
        error_format(&import->remark,
                     "it ends before its list of mappings, so stacks may be missing, and only a "
                     "program that is not position-independent can be given names, with -e");
    else
        qsort(dump.mappings.items, dump.mappings.count, sizeof(*dump.mappings.items),
              compare_mappings);
    add_stacks(&dump, import);
    return 0;
}
