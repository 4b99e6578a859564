#include "formats/seconds_write.h"

#include <libdeflate.h>
#include <math.h>
#include <string.h>

#include "formats/folded_write.h"
#include "formats/seconds_apportion.h"

enum {
    GZIP_LEVEL = 4,
    MAX_DIGITS = 20,
};

struct writer {
    struct time_range window;
    struct second_span span;
    uint32_t step;
    struct libdeflate_compressor *compressor;
    seconds_bytes head; /* as text */
    seconds_bytes body; /* a gzip member for each kind */
    size_t text_bytes;
};

static void put_bytes(seconds_bytes *text, const char *bytes, size_t size) {
    VECTOR_RESERVE(text, size);
    memcpy(text->items + text->count, bytes, size);
    text->count += size;
}

static void put(seconds_bytes *text, const char *word) {
    put_bytes(text, word, strlen(word));
}

/* `before` may be NUL for nothing. */
static void put_number(seconds_bytes *text, char before, uint64_t number) {
    char digits[1 + MAX_DIGITS];
    char *start = digits + sizeof(digits);
    do
        *--start = (char)('0' + number % 10);
    while (number /= 10);
    if (before)
        *--start = before;
    put_bytes(text, start, (size_t)(digits + sizeof(digits) - start));
}

static void put_run(seconds_bytes *text, uint64_t each, uint32_t count) {
    if (count > 0)
        put_number(text, text->items[text->count - 1] == '\n' ? '\0' : ',', each);
    if (count > 1)
        put_number(text, '*', count);
}

static void put_row(seconds_bytes *text, const second_run_list *runs) {
    uint32_t second = 0;
    VECTOR_FOREACH (run, runs) {
        put_run(text, 0, run->first - second);
        put_run(text, run->each, run->count);
        second = run->first + run->count;
    }
    put(text, "\n");
}

static void put_sums(struct writer *writer, const char *label, const char *name, uint64_t *sums) {
    uint32_t count = writer->span.count;
    second_sums_finish(sums, count);
    put(&writer->head, label);
    put(&writer->head, name);
    for (uint32_t start = 0, end = 0; start < count; start = end) {
        while (end < count && sums[end] == sums[start])
            end++;
        put_run(&writer->head, sums[start], end - start);
    }
    put(&writer->head, "\n");
}

static void put_member(struct writer *writer, seconds_bytes *file, const seconds_bytes *text) {
    size_t room = libdeflate_gzip_compress_bound(writer->compressor, text->count);
    VECTOR_RESERVE(file, room);
    file->count += libdeflate_gzip_compress(writer->compressor, text->items, text->count,
                                            file->items + file->count, room);
    writer->text_bytes += text->count;
}

static void put_kind(struct writer *writer, enum profile_kind kind, const struct profile *profile) {
    size_t width = writer->span.count + 1;
    size_t state_count = kind == PROFILE_OFFCPU ? WAIT_STATE_COUNT : 0;
    /* By state, and then of all. */
    CLEANUP(freep) uint64_t *sums = xcalloc((state_count + 1) * width, sizeof(*sums));
    CLEANUP(apportioner_clear)
    struct apportioner apportioner = {.window = writer->window, .step = writer->step};
    size_t line_count;
    CLEANUP(freep) uint32_t *order = folded_order(profile, &line_count);

    seconds_bytes text = {0};
    put(&text, "rows,");
    put(&text, profile_kind_name(kind));
    put(&text, "\n");
    for (size_t line = 0; line < line_count && text.count <= SECONDS_MAX_TEXT; line++) {
        struct profile_stack stack = profile_stack(profile, order[line]);
        const second_run_list *runs = apportion(&apportioner, profile_dates(profile, order[line]),
                                                (uint64_t)llround(stack.weight));
        put_row(&text, runs);
        second_sums_add(sums + state_count * width, runs);
        size_t state =
            wait_state_of_frame(profile_frame_name(profile, stack.frames[stack.depth - 1]));
        if (state < state_count)
            second_sums_add(sums + state * width, runs);
    }
    put_member(writer, &writer->body, &text);
    VECTOR_CLEAR(&text);

    put(&writer->head, "kind,");
    put(&writer->head, profile_kind_name(kind));
    put_number(&writer->head, ',', line_count);
    put_number(&writer->head, ',', (uint64_t)llround(apportioner.undated));
    put(&writer->head, "\n");
    put_sums(writer, "total,", profile_kind_name(kind), sums + state_count * width);
    for (size_t state = 0; state < state_count; state++)
        put_sums(writer, "state,", wait_state_names[state], sums + state * width);
}

static bool has_seconds(enum profile_kind kind, const struct profile *profile) {
    return profile && (kind == PROFILE_CPU || kind == PROFILE_OFFCPU || kind == PROFILE_WAKERS ||
                       (profile_has_dates(profile) && !profile_kind_is_level(kind)));
}

void seconds_write(struct profile *const profiles[PROFILE_KIND_COUNT], struct time_range window,
                   uint32_t step, seconds_bytes *file) {
    window.since -= window.since % USEC_PER_MSEC;
    window.until -= window.until % USEC_PER_MSEC;
    struct writer writer = {.window = window, .span = second_span_of(window), .step = step};
    if (writer.span.count > SECONDS_MAX_COUNT ||
        writer.span.first >= UINT32_MAX - SECONDS_MAX_COUNT)
        return;
    writer.compressor = libdeflate_alloc_compressor(GZIP_LEVEL);
    if (!writer.compressor)
        return;

    put(&writer.head, SECONDS_MAGIC);
    put_number(&writer.head, ',', SECONDS_VERSION);
    put_number(&writer.head, ',', (uint64_t)writer.span.first);
    put_number(&writer.head, ',', writer.span.count);
    put_number(&writer.head, ',', step);
    put(&writer.head, "\n");
    for (int kind = 0; kind < PROFILE_KIND_COUNT; kind++)
        if (has_seconds(kind, profiles[kind]))
            put_kind(&writer, kind, profiles[kind]);
    put(&writer.head, "\n");

    if (writer.body.count > 0 && writer.text_bytes + writer.head.count <= SECONDS_MAX_TEXT) {
        put_member(&writer, file, &writer.head);
        put_bytes(file, writer.body.items, writer.body.count);
    }
    libdeflate_free_compressor(writer.compressor);
    VECTOR_CLEAR(&writer.head);
    VECTOR_CLEAR(&writer.body);
}
