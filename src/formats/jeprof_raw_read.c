/* What jeprof --raw and gperftools' pprof --raw write: names, and then a profile.
 *
 *     --- symbol
 *     binary=PATH
 *     0xADDRESS FUNCTION--INLINED--INLINED
 *     ---
 *     --- heap */
#include "formats/gperftools_cpu_read.h"
#include "formats/heap_dump.h"
#include "formats/symbol_name.h"
#include "profile/frame.h"
#include "util/text.h"

static bool recognises_symbols(struct span head) {
    return heap_dump_starts_with(head, "--- symbol");
}

/* Functions of one name are told apart by their addresses, as in run<0000000000001225>. */
static void cut_address(char *name) {
    char *open = strrchr(name, '<');
    size_t digits = open ? strspn(open + 1, SPAN_HEX_DIGITS) : 0;
    if ((digits == 8 || digits == 16) && open[1] == '0' && text_equal(open + 1 + digits, ">"))
        *open = '\0';
}

/* Cuts the last name off `names`, and returns it. */
static char *take_innermost(struct span *names) {
    for (size_t at = names->length; at-- > 1;) {
        char *dashes = names->text + at - 1;
        if (!text_after(dashes, "--") || !dashes[2])
            continue;
        size_t before = (size_t)(dashes - names->text);
        if (before >= strlen("operator") && text_after(dashes - strlen("operator"), "operator") &&
            strchr("(-<", dashes[2]))
            continue;
        *dashes = '\0';
        names->length = before;
        return dashes + 2;
    }
    names->length = 0;
    return names->text;
}

static bool take_symbol(struct address_stacks *stacks, char *line) {
    char *end = line;
    uint64_t address = text_after(line, "0x") ? strtoull(line, &end, 16) : 0;
    if (end == line || (*end != ' ' && *end != '\t'))
        return text_after(line, "binary=");

    CLEANUP(named_stack_clear) struct named_stack frames = {0};
    for (struct span names = span_of(text_trim(end)); names.length > 0;) {
        char *name = take_innermost(&names);
        cut_address(name);
        symbol_name_shorten(name);
        /* The tool may list a function twice, from the symbols and from the debug information. */
        size_t count = frames.frames.count;
        if (names.length == 0 && count > 0 &&
            text_equal(name, named_stack_name(&frames, count - 1)))
            frames.frames.count--;
        /* Where the tool found no name, the mappings may still lead to one. */
        if (!text_equal(name, "??") && !text_after(name, "0x"))
            named_stack_push(&frames, name, strlen(name), names.length ? FRAME_SUFFIX_INLINED : "");
    }
    if (frames.frames.count > 0)
        address_stacks_name(stacks, address, &frames);
    return true;
}

static int read_raw(struct input *input, struct import *import, struct error *error) {
    CLEANUP(address_stacks_clear) struct address_stacks stacks = {0};
    struct span line;
    int r;
    while ((r = input_next_line(input, &line, error)) > 0) {
        char *text = text_trim(line.text);
        const char *section = text_after(text, "---");
        if (!section && *text && *text != '#' && !take_symbol(&stacks, text))
            skipped_lines_add(&import->skipped, input, span_of(text));
        section = section ? text_skip_spaces(section) : "";
        if (text_equal(section, "heap") || text_equal(section, "growth")) {
            r = heap_dump_read_into(&stacks, input, import, error);
            if (r < 0 || stacks.stacks.count > 0)
                return r;
            break;
        }
        if (text_equal(section, "profile"))
            return gperftools_cpu_read_into(&stacks, input, import, error);
        if (*section && !text_equal(section, "symbol"))
            return error_set(error, -EBADMSG,
                             "line %zu begins a profile that is neither of the heap nor of the CPU",
                             input_line_number(input));
    }
    return r < 0 ? r
                 : error_set(error, -EBADMSG,
                             "it has names but no profile; jeprof --raw writes one only for a "
                             "server's URL, so give the heap dump itself");
}

const struct import_format jeprof_raw_format = {
    .name = "jeprof --raw output",
    .recognises = recognises_symbols,
    .read = read_raw,
};
