/* gperftools' heap profiles. Each line has counts, then addresses. */
#include "formats/heap_dump.h"
#include "util/text.h"

#define SIGNATURE "heap profile:"

static bool recognises_header(struct span head) {
    return heap_dump_starts_with(head, SIGNATURE);
}

/* After the totals, it says how the blocks were chosen. */
static int parse_header(const char *line, uint64_t *rate, struct error *error) {
    const char *method = text_after(line, SIGNATURE) ? strchr(line, '@') : NULL;
    if (!method)
        return error_set(error, -EBADMSG,
                         "its first line should end in \"@ heapprofile\" or the like");
    method += strspn(method, "@ \t");
    const char *number = text_after(method, "heap_v2/");
    *rate = 0;
    if (number ? heap_dump_parse_rate(number, rate)
               : text_equal(method, "heapprofile") || text_after(method, "growth"))
        return 0;
    return error_set(error, -EBADMSG,
                     "its first line names a way of sampling other than heapprofile, heap_v2/BYTES "
                     "and growth; from a Go program, fetch the profile without debug=1");
}

static bool parse_line(struct heap_dump *dump, const char *line) {
    struct dump_counts counts[2];
    if (!heap_dump_take_counts(&line, counts) || !heap_dump_take_stack(dump, line))
        return false;
    heap_dump_weigh(dump, counts);
    return true;
}

const struct dump_syntax gperftools_syntax = {
    .parse_header = parse_header,
    .parse_line = parse_line,
};

const struct import_format gperftools_format = {
    .name = "a gperftools heap profile",
    .recognises = recognises_header,
    .read = heap_dump_read,
};
