#include "formats/gperftools_cpu_read.h"

enum {
    MAX_BYTES = 256 << 20,
    HEADER_WORDS = 5,
    MAX_PERIOD = 1000 * 1000,
};

/* In the size and the byte order of the machine that wrote them. */
struct words {
    struct span rest;
    size_t size;
    bool is_big_endian;
};

static size_t words_left(const struct words *words) {
    return words->rest.length / words->size;
}

static uint64_t take_word(struct words *words) {
    uint64_t word = 0;
    for (size_t i = 0; i < words->size; i++)
        word =
            word << 8 | (uint8_t)words->rest.text[words->is_big_endian ? i : words->size - 1 - i];
    words->rest = (struct span){words->rest.text + words->size, words->rest.length - words->size};
    return word;
}

static bool take_header(struct span bytes, struct words *words, uint64_t *period) {
    for (int layout = 0; layout < 4; layout++) {
        *words =
            (struct words){.rest = bytes, .size = layout & 1 ? 4 : 8, .is_big_endian = layout & 2};
        if (words_left(words) < HEADER_WORDS)
            continue;
        uint64_t header[HEADER_WORDS];
        for (size_t i = 0; i < HEADER_WORDS; i++)
            header[i] = take_word(words);
        *period = header[3];
        if (header[0] == 0 && header[1] == HEADER_WORDS - 2 && header[2] == 0 &&
            *period <= MAX_PERIOD)
            return true;
    }
    return false;
}

/* Returns whether the end's mark was there. */
static bool take_stacks(struct words *words, struct address_stacks *stacks) {
    while (words_left(words) >= 2) {
        uint64_t count = take_word(words);
        uint64_t depth = take_word(words);
        if (depth > words_left(words))
            return false;
        address_stacks_begin(stacks, (double)count);
        for (uint64_t i = 0; i < depth; i++)
            address_stacks_push(stacks, take_word(words));
        if (count == 0 && depth == 1)
            return true;
    }
    return false;
}

int gperftools_cpu_read_into(struct address_stacks *stacks, struct input *input,
                             struct import *import, struct error *error) {
    struct span bytes;
    int r = input_rest(input, MAX_BYTES, &bytes, error);
    if (r < 0)
        return r;
    struct words words;
    uint64_t period;
    if (!take_header(bytes, &words, &period))
        return error_set(error, -EBADMSG, "it lacks the header of a gperftools CPU profile");

    /* pprof --raw writes any profile in this form, with a period of 1 and no end. */
    stacks->are_adjusted = period == 1;
    if (period > 1) {
        import->type = PROFILE_TYPE(TYPE_CPU);
        import->unit = (struct unit){.kind = UNIT_SAMPLES, .usec_per_weight = (double)period};
    }
    if (take_stacks(&words, stacks))
        for (char *line; (line = span_take_line(&words.rest)); free(line))
            address_stacks_take_mapping(stacks, line);
    else if (words.rest.length > 0 && stacks->symbols.count > 0)
        import_remark(import, "it is cut short, so stacks may be missing");
    address_stacks_import(stacks, import);
    return 0;
}

static bool recognises_header(struct span head) {
    return take_header(head, &(struct words){0}, &(uint64_t){0});
}

static int read_profile(struct input *input, struct import *import, struct error *error) {
    CLEANUP(address_stacks_clear) struct address_stacks stacks = {0};
    return gperftools_cpu_read_into(&stacks, input, import, error);
}

const struct import_format gperftools_cpu_format = {
    .name = "a gperftools CPU profile",
    .recognises = recognises_header,
    .read = read_profile,
};
