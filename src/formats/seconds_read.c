#include "formats/seconds_read.h"

#include <libdeflate.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "formats/span.h"

#define MAX_WEIGHT (UINT64_C(1) << 62)

enum {
    FIRST_READ = 4096, /* holds the head of a window of a few minutes */
    USUAL_RATIO = 8,
    MAX_DIGITS = 18,
};

struct seconds_reader {
    int fd;
    size_t file_size;
    VECTOR(char) raw; /* the start of the file */
    size_t raw_used;
    struct libdeflate_decompressor *decompressor;
    VECTOR(char) text; /* what that has given */
    size_t position;
    size_t body_start;

    struct seconds_head head;
    bool is_declared[PROFILE_KIND_COUNT];

    enum profile_kind kind; /* whose rows are being read */
    size_t rows_read;
    uint64_t total_read;
    uint64_t *sums;
    struct seconds_row row;
};

static int read_up_to(struct seconds_reader *reader, size_t size, struct error *error) {
    VECTOR_RESERVE(&reader->raw, size - reader->raw.count);
    while (reader->raw.count < size) {
        ssize_t got =
            read(reader->fd, reader->raw.items + reader->raw.count, size - reader->raw.count);
        if (got < 0)
            return error_set(error, negative_errno(), "%m");
        if (got == 0)
            return error_set(error, -EBADMSG, "it is cut short");
        reader->raw.count += (size_t)got;
    }
    return 0;
}

static int too_large(struct error *error) {
    return error_set(error, -EBADMSG, "it is larger than the limit of %zu MiB",
                     SECONDS_MAX_TEXT >> 20);
}

/* Inflates the next member, if all of it has been read. */
static enum libdeflate_result inflate_member(struct seconds_reader *reader) {
    size_t left = reader->raw.count - reader->raw_used;
    size_t most = SECONDS_MAX_TEXT - reader->text.count;
    for (size_t room = MIN(left * USUAL_RATIO, most);; room = MIN(room * 4, most)) {
        VECTOR_RESERVE(&reader->text, room);
        size_t used;
        size_t made;
        enum libdeflate_result result = libdeflate_gzip_decompress_ex(
            reader->decompressor, reader->raw.items + reader->raw_used, left,
            reader->text.items + reader->text.count, room, &used, &made);
        if (result == LIBDEFLATE_SUCCESS) {
            reader->raw_used += used;
            reader->text.count += made;
        }
        if (result != LIBDEFLATE_INSUFFICIENT_SPACE || room == most)
            return result;
    }
}

static bool is_gzipped(const struct seconds_reader *reader) {
    return reader->raw.count >= 2 && memcmp(reader->raw.items, "\x1f\x8b", 2) == 0;
}

static int add_text(struct seconds_reader *reader, struct error *error) {
    if (reader->raw_used == reader->file_size)
        return error_set(error, -EBADMSG, "it is cut short");
    if (reader->raw_used == 0 && is_gzipped(reader) && reader->raw.count < reader->file_size &&
        inflate_member(reader) == LIBDEFLATE_SUCCESS)
        return 0;
    int r = read_up_to(reader, reader->file_size, error);
    if (r < 0)
        return r;
    if (!is_gzipped(reader)) {
        VECTOR_RESERVE(&reader->text, reader->file_size);
        memcpy(reader->text.items, reader->raw.items, reader->file_size);
        reader->text.count = reader->raw_used = reader->file_size;
        return 0;
    }
    enum libdeflate_result result = inflate_member(reader);
    if (result == LIBDEFLATE_INSUFFICIENT_SPACE)
        return too_large(error);
    return result == LIBDEFLATE_SUCCESS
               ? 0
               : error_set(error, -EBADMSG, "the gzip data is damaged or cut short");
}

/* The line lasts until the next call, and a newline follows it. */
static int next_line(struct seconds_reader *reader, struct span *line, struct error *error) {
    for (size_t searched = reader->position;;) {
        size_t left = reader->text.count - searched;
        char *end = left > 0 ? memchr(reader->text.items + searched, '\n', left) : NULL;
        if (end) {
            char *start = reader->text.items + reader->position;
            *line = (struct span){start, (size_t)(end - start)};
            reader->position += line->length + 1;
            line->length -= line->length > 0 && end[-1] == '\r';
            return 0;
        }
        searched = reader->text.count;
        int r = add_text(reader, error);
        if (r < 0)
            return r;
    }
}

static struct span take_word(struct span *line) {
    char *comma = memchr(line->text, ',', line->length);
    struct span word = {line->text, comma ? (size_t)(comma - line->text) : line->length};
    line->text += word.length + (comma != NULL);
    line->length -= word.length + (comma != NULL);
    return word;
}

/* Returns what follows the number, or NULL. The end of the line stops it. */
static const char *parse_number(const char *start, uint64_t *number) {
    uint64_t value = 0;
    const char *at = start;
    for (; *at >= '0' && *at <= '9'; at++)
        value = value * 10 + (uint64_t)(*at - '0');
    *number = value;
    return at > start && at - start <= MAX_DIGITS ? at : NULL;
}

static bool take_number(struct span *line, uint64_t *number) {
    struct span word = take_word(line);
    return parse_number(word.text, number) == span_end(word);
}

static bool parse_row(struct span line, uint32_t second_count, struct seconds_row *row) {
    row->runs.count = 0;
    row->total = 0;
    uint64_t second = 0;
    for (const char *at = line.text; at < span_end(line); at++) {
        uint64_t each;
        uint64_t count = 1;
        uint64_t weight;
        at = parse_number(at, &each);
        if (at && *at == '*')
            at = parse_number(at + 1, &count);
        if (!at || (*at != ',' && at != span_end(line)) || count == 0 ||
            count > second_count - second || __builtin_mul_overflow(each, count, &weight) ||
            weight > MAX_WEIGHT - row->total)
            return false;
        if (each > 0)
            VECTOR_PUSH(&row->runs, (struct second_run){(uint32_t)second, (uint32_t)count, each});
        row->total += weight;
        second += count;
    }
    return true;
}

static bool parse_sums(struct seconds_reader *reader, struct span line, uint64_t **sums) {
    uint32_t count = reader->head.span.count;
    if (*sums || !parse_row(line, count, &reader->row))
        return false;
    *sums = xcalloc(count + 1, sizeof(**sums));
    second_sums_add(*sums, &reader->row.runs);
    second_sums_finish(*sums, count);
    return true;
}

static bool parse_kind(struct seconds_reader *reader, enum profile_kind kind, struct span label,
                       struct span line) {
    struct seconds_of_kind *of_kind = &reader->head.kinds[kind];
    if (span_equal(label, "total")) {
        bool valid = parse_sums(reader, line, &of_kind->totals);
        of_kind->total = reader->row.total;
        return valid;
    }
    if (!span_equal(label, "kind"))
        return true;
    uint64_t line_count;
    if (!take_number(&line, &line_count) || !take_number(&line, &of_kind->undated))
        return false;
    of_kind->line_count = line_count;
    reader->is_declared[kind] = true;
    return true;
}

/* Lines and kinds that it does not know are a later version's. */
static bool parse_head_line(struct seconds_reader *reader, struct span line) {
    struct span label = take_word(&line);
    struct span name = take_word(&line);
    for (int state = 0; state < WAIT_STATE_COUNT; state++)
        if (span_equal(label, "state") && span_equal(name, wait_state_names[state]))
            return parse_sums(reader, line, &reader->head.states[state]);
    for (int kind = 0; kind < PROFILE_KIND_COUNT; kind++)
        if (span_equal(name, profile_kind_name(kind)))
            return parse_kind(reader, kind, label, line);
    return true;
}

static int parse_first_line(struct span line, struct seconds_head *head, struct error *error) {
    uint64_t version;
    if (!span_equal(take_word(&line), SECONDS_MAGIC) || !take_number(&line, &version))
        return error_set(error, -EBADMSG, "it does not start with \"" SECONDS_MAGIC "\"");
    if (version != SECONDS_VERSION)
        return error_set(error, -EBADMSG,
                         "it is in version %ju, and this stackctl reads version %d; upgrade it",
                         (uintmax_t)version, SECONDS_VERSION);
    uint64_t first;
    uint64_t count;
    uint64_t step;
    if (!take_number(&line, &first) || !take_number(&line, &count) || !take_number(&line, &step) ||
        count == 0 || count > SECONDS_MAX_COUNT || step == 0 || step > SECONDS_MAX_COUNT)
        return error_set(error, -EBADMSG, "its first line is damaged");
    head->span = (struct second_span){(int64_t)first, (uint32_t)count};
    head->step = (uint32_t)step;
    return 0;
}

static bool states_fit_totals(const struct seconds_head *head) {
    const uint64_t *totals = head->kinds[PROFILE_OFFCPU].totals;
    for (int state = 0; state < WAIT_STATE_COUNT; state++)
        if (!head->states[state] != !totals)
            return false;
    for (uint32_t second = 0; totals && second < head->span.count; second++) {
        uint64_t left = totals[second];
        for (int state = 0; state < WAIT_STATE_COUNT; state++)
            if (__builtin_sub_overflow(left, head->states[state][second], &left))
                return false;
    }
    return true;
}

static int check_head(const struct seconds_reader *reader, struct error *error) {
    for (int kind = 0; kind < PROFILE_KIND_COUNT; kind++) {
        const struct seconds_of_kind *of_kind = &reader->head.kinds[kind];
        if (reader->is_declared[kind] != (of_kind->totals != NULL) ||
            of_kind->undated > of_kind->total)
            return error_set(error, -EBADMSG, "its totals of %s are missing or damaged",
                             profile_kind_name(kind));
    }
    return states_fit_totals(&reader->head)
               ? 0
               : error_set(error, -EBADMSG, "its totals by state are missing or damaged");
}

static int read_head(struct seconds_reader *reader, struct error *error) {
    struct span line;
    int r = next_line(reader, &line, error) ?: parse_first_line(line, &reader->head, error);
    for (size_t number = 2; r >= 0; number++) {
        r = next_line(reader, &line, error);
        if (r < 0 || line.length == 0)
            break;
        if (!parse_head_line(reader, line))
            r = error_set(error, -EBADMSG, "its line %zu is damaged", number);
    }
    reader->body_start = reader->position;
    return r < 0 ? r : check_head(reader, error);
}

int seconds_reader_new(int fd, struct seconds_reader **reader, struct error *error) {
    CLEANUP(seconds_reader_freep) struct seconds_reader *new = NEW(struct seconds_reader);
    new->fd = fd;
    new->decompressor = libdeflate_alloc_decompressor();
    if (!new->decompressor)
        return error_set(error, -ENOMEM, "%s", strerror(ENOMEM));
    struct stat status;
    if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
        return error_set(error, -EBADMSG, "it is not a regular file");
    new->file_size = (size_t)status.st_size;
    if (new->file_size > SECONDS_MAX_TEXT)
        return too_large(error);
    int r = read_up_to(new, MIN(new->file_size, FIRST_READ), error) ?: read_head(new, error);
    if (r < 0)
        return r;
    *reader = TAKE(new);
    return 0;
}

void seconds_reader_free(struct seconds_reader *reader) {
    if (!reader)
        return;
    closep(&reader->fd);
    libdeflate_free_decompressor(reader->decompressor);
    VECTOR_CLEAR(&reader->raw);
    VECTOR_CLEAR(&reader->text);
    for (int kind = 0; kind < PROFILE_KIND_COUNT; kind++)
        free(reader->head.kinds[kind].totals);
    for (int state = 0; state < WAIT_STATE_COUNT; state++)
        free(reader->head.states[state]);
    free(reader->sums);
    VECTOR_CLEAR(&reader->row.runs);
    free(reader);
}

const struct seconds_head *seconds_reader_head(const struct seconds_reader *reader) {
    return &reader->head;
}

int seconds_reader_seek(struct seconds_reader *reader, enum profile_kind kind,
                        struct error *error) {
    reader->position = reader->body_start;
    reader->kind = kind;
    reader->rows_read = reader->total_read = 0;
    free(reader->sums);
    reader->sums = xcalloc(reader->head.span.count + 1, sizeof(*reader->sums));
    for (;;) {
        struct span line;
        int r = next_line(reader, &line, error);
        if (r < 0)
            return r;
        if (span_equal(take_word(&line), "rows") && span_equal(line, profile_kind_name(kind)))
            return 0;
    }
}

static int check_sums(struct seconds_reader *reader, struct error *error) {
    const struct seconds_of_kind *of_kind = &reader->head.kinds[reader->kind];
    uint64_t sum = 0;
    for (uint32_t second = 0; second < reader->head.span.count; second++) {
        sum += reader->sums[second];
        if (sum != of_kind->totals[second] || reader->total_read != of_kind->total)
            return error_set(error, -EBADMSG, "its rows of %s do not add up to its totals",
                             profile_kind_name(reader->kind));
    }
    return 0;
}

int seconds_reader_next(struct seconds_reader *reader, const struct seconds_row **row,
                        struct error *error) {
    if (reader->rows_read == reader->head.kinds[reader->kind].line_count)
        return check_sums(reader, error);
    struct span line;
    int r = next_line(reader, &line, error);
    if (r < 0)
        return r;
    reader->rows_read++;
    if (!parse_row(line, reader->head.span.count, &reader->row) ||
        reader->row.total > MAX_WEIGHT - reader->total_read)
        return error_set(error, -EBADMSG, "row %zu of its %s is damaged", reader->rows_read,
                         profile_kind_name(reader->kind));
    reader->total_read += reader->row.total;
    second_sums_add(reader->sums, &reader->row.runs);
    *row = &reader->row;
    return 1;
}
