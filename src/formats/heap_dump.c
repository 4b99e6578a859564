#include "formats/heap_dump.h"

#include <ctype.h>
#include <math.h>

#include "util/text.h"

#define MAPPINGS_TITLE "MAPPED_LIBRARIES:"

struct heap_dump {
    const struct dump_syntax *syntax; /* NULL before the first line */
    bool wants_alloc;
    uint64_t rate;
    struct address_stacks *stacks;
    bool awaits_weight; /* the last stack does */
};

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
    address_stacks_begin(dump->stacks, 0);
    for (uint64_t address; take_number(&text, 16, &address);)
        address_stacks_push(dump->stacks, address);
    /* A damaged stack still ends the one before, which must not get its counts. */
    dump->awaits_weight = *text == '\0';
    return dump->awaits_weight;
}

void heap_dump_weigh(struct heap_dump *dump, const struct dump_counts counts[2]) {
    if (!dump->awaits_weight)
        return;
    dump->awaits_weight = false;
    struct dump_counts wanted = counts[dump->wants_alloc];
    double weight = (double)wanted.bytes;
    /* Each block stands for all those of its size that were not sampled. */
    if (dump->rate != 0 && wanted.blocks != 0 && wanted.bytes != 0)
        weight /= -expm1(-(double)wanted.bytes / (double)wanted.blocks / (double)dump->rate);
    dump->stacks->stacks.items[dump->stacks->stacks.count - 1].weight = round(weight);
}

static int read_lines(struct heap_dump *dump, struct input *input, struct import *import,
                      struct error *error) {
    bool in_mappings = false;
    struct span line;
    int r;
    while ((r = input_next_line(input, &line, error)) > 0) {
        const char *text = text_trim(line.text);
        if (!*text || *text == '#')
            continue;
        if (!dump->syntax) {
            dump->syntax = text_after(text, "heap_v2") ? &jemalloc_syntax : &gperftools_syntax;
            r = dump->syntax->parse_header(text, &dump->rate, error);
            if (r < 0)
                return r;
        } else if (text_equal(text, MAPPINGS_TITLE)) {
            in_mappings = true;
        } else if (!(in_mappings ? address_stacks_take_mapping(dump->stacks, text)
                                 : dump->syntax->parse_line(dump, text))) {
            skipped_lines_add(&import->skipped, input, span_of(line.text));
        }
    }
    return r;
}

int heap_dump_read_into(struct address_stacks *stacks, struct input *input, struct import *import,
                        struct error *error) {
    struct heap_dump dump = {
        .wants_alloc = import->wanted == PROFILE_TYPE(TYPE_ALLOC),
        .stacks = stacks,
    };
    import->type = PROFILE_TYPE(dump.wants_alloc ? TYPE_ALLOC : TYPE_HEAP);
    import->unit = unit_of(UNIT_BYTES);
    import->has_allocator_frames = true;
    int r = read_lines(&dump, input, import, error);
    if (r < 0)
        return r;
    address_stacks_import(stacks, import);
    if (dump.syntax == &jemalloc_syntax && dump.wants_alloc && profile_total(import->profile) == 0)
        return error_set(error, -ENODATA, "jemalloc counts allocations only with prof_accum:true");
    return 0;
}

int heap_dump_read(struct input *input, struct import *import, struct error *error) {
    CLEANUP(address_stacks_clear) struct address_stacks stacks = {0};
    return heap_dump_read_into(&stacks, input, import, error);
}
