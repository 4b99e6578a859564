/* jemalloc's heap dumps. A line of addresses is followed by counts for all threads, then for each.
 */
#include "formats/heap_dump.h"
#include "util/text.h"

#define SIGNATURE "heap_v2/"

static bool recognises_header(struct span head) {
    return heap_dump_starts_with(head, SIGNATURE);
}

static int parse_header(const char *line, uint64_t *rate, struct error *error) {
    const char *number = text_after(line, SIGNATURE);
    if (!number || !heap_dump_parse_rate(number, rate))
        return error_set(error, -EBADMSG, "its first line should be " SIGNATURE "BYTES");
    return 0;
}

static bool parse_line(struct heap_dump *dump, const char *line) {
    if (line[0] == '@')
        return heap_dump_take_stack(dump, line);

    const char *colon = line[0] == 't' ? strchr(line, ':') : NULL;
    const char *rest = colon ? colon + 1 : "";
    struct dump_counts counts[2];
    if (!heap_dump_take_counts(&rest, counts))
        return false;
    if (text_after(line, "t*"))
        heap_dump_weigh(dump, counts);
    return true;
}

const struct dump_syntax jemalloc_syntax = {
    .parse_header = parse_header,
    .parse_line = parse_line,
};

const struct import_format jemalloc_format = {
    .name = "a jemalloc heap dump",
    .recognises = recognises_header,
    .read = heap_dump_read,
};
