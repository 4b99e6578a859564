#include "unwind/x86_64/survey.h"

#include "unwind/x86_64/instruction.h"

#define PROBE_STRIDE 1024
#define PROBE_SIZE 224
#define PROBE_RUN_UP 64
#define PROBE_FAILURES 3
#define MAX_PROBES (1U << 16)

#define MIN_COLD_DISTANCE 128

struct jump {
    uint64_t from;
    uint64_t to;
};

struct survey {
    const struct image *image;
    struct gaps *gaps;
    VECTOR(struct jump) jumps; /* ascending */
};

void survey_absorb_padding(struct table_builder *builder, struct spans *ranges) {
    size_t kept = 0;
    VECTOR_FOREACH (range, ranges) {
        size_t before = spans_before(&builder->rows, range->start);
        struct span *row = before > 0 ? &builder->rows.items[before - 1] : NULL;
        uint64_t end = span_end(range);
        if (row && span_end(row) == range->start && end - row->start <= UINT32_MAX &&
            (before == builder->rows.count || row[1].start >= end) &&
            instruction_skip_padding(&builder->image, range->start, end) == end)
            row->size += range->size;
        else
            ranges->items[kept++] = *range;
    }
    ranges->count = kept;
}

/* Decoding that starts in the middle of an instruction soon falls into step; tables never do. */
static bool looks_like_data(const struct image *image, uint64_t start) {
    int failures = 0;
    for (uint64_t at = start; at < start + PROBE_SIZE && failures < PROBE_FAILURES;) {
        struct instruction instruction;
        bool decoded = instruction_decode(&instruction, image, at);
        failures += !decoded && at >= start + PROBE_RUN_UP;
        at += decoded ? instruction.length : 1;
    }
    return failures == PROBE_FAILURES;
}

struct spans survey_find_code(const struct image *image, const struct spans *ranges) {
    struct spans code = {0};
    uint64_t probes_left = MAX_PROBES;
    VECTOR_FOREACH (range, ranges) {
        uint64_t start = range->start;
        bool was_data = false;
        for (uint64_t at = start; at + PROBE_SIZE < span_end(range) && probes_left > 0;
             at += PROBE_STRIDE, probes_left--) {
            bool is_data = range->size > PROBE_STRIDE && looks_like_data(image, at);
            if (is_data && was_data) {
                spans_add(&code, start, at - PROBE_STRIDE + PROBE_SIZE, 0);
                start = at + PROBE_SIZE;
            }
            was_data = is_data;
        }
        spans_add(&code, start, span_end(range), 0);
    }
    return code;
}

static void note_references(struct survey *survey, const struct instruction *instruction,
                            uint64_t from) {
    uint64_t to = instruction->target ? instruction->target : instruction->mention;
    struct gap_byte *byte = to ? gaps_at(survey->gaps, to) : NULL;
    if (!byte)
        return;
    if (instruction->flow == FLOW_CALL)
        byte->is_start = true;
    else if (instruction->mention)
        byte->is_mentioned = true;
    else
        byte->is_jump_target = true;
    if (instruction->target && instruction->flow != FLOW_CALL && to + MIN_COLD_DISTANCE < from)
        VECTOR_PUSH(&survey->jumps, (struct jump){from, to});
}

/* Reads a range from end to end, to learn which code it refers to. */
static void survey_range(struct survey *survey, const struct span *range) {
    const struct image *image = survey->image;
    for (uint64_t at = range->start; at < span_end(range);) {
        struct instruction instruction;
        if (!instruction_decode(&instruction, image, at)) {
            at++;
            continue;
        }
        at += instruction.length;
        note_references(survey, &instruction, at - 1);
        if (instruction.flow == FLOW_JUMP || instruction.flow == FLOW_RETURN)
            at = instruction_skip_padding(image, at, span_end(range));
    }
}

/* Linkers gather the cold parts of all functions at the front, where one often ends in a call to
 * abort and the next follows at once. A jump back across a function's start finds the boundary. */
static void mark_cold_parts(struct survey *survey) {
    uint64_t last_start = 0;
    size_t next = 0;
    VECTOR_FOREACH (range, &survey->gaps->ranges) {
        const struct gap_byte *bytes = gaps_at(survey->gaps, range->start);
        for (uint64_t at = range->start; at < span_end(range); at++) {
            if (bytes[at - range->start].is_start)
                last_start = at;
            for (; next < survey->jumps.count && survey->jumps.items[next].from <= at; next++) {
                uint64_t to = survey->jumps.items[next].to;
                struct gap_byte *target = to < last_start ? gaps_at(survey->gaps, to) : NULL;
                if (target)
                    target->is_end = target->is_cold = true;
            }
        }
    }
    VECTOR_CLEAR(&survey->jumps);
}

void survey_mark_references(const struct image *image, struct gaps *gaps) {
    struct survey survey = {image, gaps};
    VECTOR_FOREACH (range, &gaps->ranges)
        survey_range(&survey, range);
    mark_cold_parts(&survey);
}
