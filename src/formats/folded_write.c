#include "formats/folded_write.h"

#include <inttypes.h>
#include <math.h>
#include <stdbool.h>
#include <string.h>

#include "util/compare.h"
#include "util/vector.h"

enum {
    FLUSH_BYTES = 64 * 1024,
    MAX_COUNT_BYTES = 24,
};

/* A frame's text in a line: with the ';' that follows it, or bare at the end of the stack. Token
 * 2n + 1 is frame n bare. Lines sort as their tokens do, so names are compared only once. */
struct token {
    const char *name;
    uint32_t length;
    uint32_t rank;
};

struct line {
    const uint32_t *frames;
    int64_t count;
    uint32_t depth;
    uint32_t rank; /* of its token at the level being sorted */
    uint32_t index;
};

/* Lines whose tokens agree before `level`. */
struct run {
    struct line *lines;
    size_t count;
    uint32_t level;
};

static int compare_tokens(const void *left, const void *right, void *data) {
    const struct token *tokens = data;
    uint32_t a = *(const uint32_t *)left;
    uint32_t b = *(const uint32_t *)right;
    uint32_t shared = tokens[a].length < tokens[b].length ? tokens[a].length : tokens[b].length;
    int order = memcmp(tokens[a].name, tokens[b].name, shared);
    if (order)
        return order;
    int next_a = shared == tokens[a].length && a % 2 == 0 ? ';' : (uint8_t)tokens[a].name[shared];
    int next_b = shared == tokens[b].length && b % 2 == 0 ? ';' : (uint8_t)tokens[b].name[shared];
    return next_a - next_b;
}

static struct token *rank_tokens(const struct profile *profile) {
    size_t count = 2 * profile_frame_count(profile);
    struct token *tokens = xcalloc(count, sizeof(*tokens));
    CLEANUP(freep) uint32_t *order = xcalloc(count, sizeof(*order));
    for (uint32_t i = 0; i < count; i++) {
        const char *name = profile_frame_name(profile, i / 2);
        tokens[i] = (struct token){.name = name, .length = (uint32_t)strlen(name)};
        order[i] = i;
    }
    qsort_r(order, count, sizeof(*order), compare_tokens, tokens);
    for (uint32_t i = 0; i < count; i++)
        tokens[order[i]].rank = i;
    return tokens;
}

static int compare_lines(const void *left, const void *right) {
    return COMPARE(((const struct line *)left)->rank, ((const struct line *)right)->rank);
}

static void sort_level(struct run run, const struct token *tokens) {
    bool sorted = true;
    for (size_t i = 0; i < run.count; i++) {
        struct line *line = &run.lines[i];
        line->rank = tokens[2 * line->frames[run.level] + (run.level + 1 == line->depth)].rank;
        sorted = sorted && (i == 0 || line[-1].rank <= line->rank);
    }
    if (!sorted)
        qsort(run.lines, run.count, sizeof(*run.lines), compare_lines);
}

/* One level at a time, so that the long prefixes that stacks share are each read once. Stacks are
 * distinct, so lines that share a token all have another after it. */
static void sort_lines(struct line *lines, size_t count, const struct token *tokens) {
    VECTOR(struct run) unsorted = {0};
    VECTOR_PUSH(&unsorted, (struct run){lines, count, 0});
    while (unsorted.count > 0) {
        struct run run = unsorted.items[--unsorted.count];
        sort_level(run, tokens);
        for (size_t start = 0, end = 0; start < run.count; start = end) {
            while (end < run.count && run.lines[end].rank == run.lines[start].rank)
                end++;
            if (end - start > 1)
                VECTOR_PUSH(&unsorted, (struct run){run.lines + start, end - start, run.level + 1});
        }
    }
    VECTOR_CLEAR(&unsorted);
}

static int write_lines(const struct line *lines, size_t count, const struct token *tokens,
                       folded_sink_fn sink, void *data) {
    VECTOR(char) text = {0};
    int r = 0;
    for (size_t i = 0; i < count && r >= 0; i++) {
        for (uint32_t level = 0; level < lines[i].depth; level++) {
            const struct token *token = &tokens[2 * (size_t)lines[i].frames[level]];
            VECTOR_RESERVE(&text, token->length + 1);
            memcpy(text.items + text.count, token->name, token->length);
            text.count += token->length;
            text.items[text.count++] = level + 1 < lines[i].depth ? ';' : ' ';
        }
        VECTOR_RESERVE(&text, MAX_COUNT_BYTES);
        text.count += (size_t)snprintf(text.items + text.count, MAX_COUNT_BYTES, "%" PRId64 "\n",
                                       lines[i].count);
        if (text.count >= FLUSH_BYTES || i + 1 == count) {
            r = sink(data, text.items, text.count);
            text.count = 0;
        }
    }
    VECTOR_CLEAR(&text);
    return r;
}

static struct line *sorted_lines(const struct profile *profile, const struct token *tokens,
                                 size_t *count) {
    struct line *lines = xcalloc(profile_stack_count(profile), sizeof(*lines));
    *count = 0;
    for (size_t i = 0; i < profile_stack_count(profile); i++) {
        struct profile_stack stack = profile_stack(profile, i);
        struct line line = {.frames = stack.frames,
                            .count = llround(stack.weight),
                            .depth = (uint32_t)stack.depth,
                            .index = (uint32_t)i};
        if (line.count != 0 && line.depth > 0)
            lines[(*count)++] = line;
    }
    sort_lines(lines, *count, tokens);
    return lines;
}

int folded_write(const struct profile *profile, folded_sink_fn sink, void *data) {
    size_t count;
    CLEANUP(freep) struct token *tokens = rank_tokens(profile);
    CLEANUP(freep) struct line *lines = sorted_lines(profile, tokens, &count);
    return write_lines(lines, count, tokens, sink, data);
}

uint32_t *folded_order(const struct profile *profile, size_t *count) {
    CLEANUP(freep) struct token *tokens = rank_tokens(profile);
    CLEANUP(freep) struct line *lines = sorted_lines(profile, tokens, count);
    uint32_t *order = xcalloc(*count, sizeof(*order));
    for (size_t i = 0; i < *count; i++)
        order[i] = lines[i].index;
    return order;
}

static int write_to_stream(void *stream, const void *bytes, size_t size) {
    return fwrite(bytes, 1, size, stream) == size ? 0 : negative_errno();
}

int folded_write_stream(const struct profile *profile, FILE *stream) {
    return folded_write(profile, write_to_stream, stream);
}
