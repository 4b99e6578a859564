/* pt-pmp's output: perhaps a date, then "COUNT innermost,...,outermost" for each group. */
#include "formats/pmp_read.h"

#include <ctype.h>
#include <time.h>

#include "formats/import.h"
#include "formats/named_stack.h"
#include "formats/symbol_name.h"
#include "profile/frame.h"
#include "util/text.h"

enum {
    MAX_NAME = 4096
};

/* What date(1) prints differs by locale, but always holds the time of day. */
static bool is_date(struct span line) {
    for (const char *at = line.text; (at = strchr(at, ' ')); at++) {
        struct tm ignored;
        if (isdigit((unsigned char)at[1]) && at - line.text < 48 && strptime(at, " %T", &ignored))
            return line.length < 64 && !memchr(line.text, ';', line.length);
    }
    return false;
}

static bool parse_group(struct span line, double *count, struct span *frames) {
    line = span_trim(line);
    size_t digits = strspn(line.text, "0123456789");
    if (digits == 0 || digits > 9 || digits >= line.length ||
        !isblank((unsigned char)line.text[digits]))
        return false;
    *count = (double)strtoul(line.text, NULL, 10);
    *frames = span_trim((struct span){line.text + digits, line.length - digits});
    return true;
}

static bool is_group(char *line) {
    return parse_group(span_of(line), &(double){0}, &(struct span){0});
}

bool pmp_has_group(struct span head) {
    return span_has_line(head, is_group);
}

/* The length of a location such as (file.cc:12) or (libc.so.6) that ends a frame here, or 0. */
static size_t location_length(const char *text) {
    size_t length = text[0] == '(' ? 1 + strcspn(text + 1, "(),<>") : 0;
    if (length < 2 || text[length] != ')' || (text[length + 1] && text[length + 1] != ','))
        return 0;
    /* Clang names a template's argument (lambda at file.cc:1:2). */
    if (memmem(text, length, " at ", strlen(" at ")))
        return 0;
    const char *colon = memrchr(text, ':', length);
    bool has_line = colon && isdigit((unsigned char)colon[1]);
    return has_line || (memchr(text, '.', length) && text[length - 1] != '.') ? length + 1 : 0;
}

/* pt-pmp cuts the name of an inlined or innermost function at its first space. That leaves brackets
 * open, and often a comma at the end. So a comma lies inside a name only if the brackets around it
 * close, before any location and any such end. */
static size_t name_length(const char *text) {
    size_t first_comma = 0;
    struct name_scanner scanner = {.name = text};
    for (; text[scanner.at]; name_scanner_step(&scanner)) {
        const char *here = text + scanner.at;
        bool is_outside = name_scanner_is_outside(&scanner);
        if (is_outside)
            first_comma = 0;
        if ((scanner.at > 0 && location_length(here)) || (first_comma && scanner.at > MAX_NAME))
            break;
        /* operator() has lost its parentheses, and operator, has a second comma. */
        const char *after = is_outside ? text_after(here, "operator,") : NULL;
        if (after && *after && *after != ',' && !location_length(after))
            return (size_t)(after - text) - 1;
        if (*here != ',')
            continue;
        if (is_outside)
            return scanner.at;
        if (!here[1] || here[1] == ',' || location_length(here + 1))
            return first_comma ? first_comma : scanner.at + 1;
        if (!first_comma && here[1] != ' ')
            first_comma = scanner.at;
    }
    return first_comma && !name_scanner_is_outside(&scanner) ? first_comma : scanner.at;
}

/* Locations are dropped, so that a function is one frame. */
static void push_frames(struct named_stack *stack, const char *text) {
    while (*text) {
        size_t length = name_length(text);
        if (length == 2 && text_after(text, "??"))
            named_stack_push_text(stack, FRAME_UNKNOWN);
        else if (length > 0)
            named_stack_push(stack, text, length, "");
        text += length;
        text += location_length(text);
        text += *text == ',';
    }
}

/* Only a C++ name has spaces, and then between its brackets. */
static bool looks_like_frames(struct span frames) {
    if (!isalpha((unsigned char)frames.text[0]) && !strchr("_?:(<~", frames.text[0]) &&
        !text_after(frames.text, "0x"))
        return false;
    for (struct name_scanner scanner = {.name = frames.text}; scanner.at < frames.length;
         name_scanner_step(&scanner))
        if (strchr(" \t;", frames.text[scanner.at]) && name_scanner_is_outside(&scanner))
            return false;
    return true;
}

static bool has_comma_or_location(struct span frames) {
    *span_end(frames) = '\0';
    const char *open = strrchr(frames.text, '(');
    return strchr(frames.text, ',') || (open && open > frames.text && location_length(open));
}

/* Much else starts with a number, such as the output of du, wc and uniq -c. So a date must come
 * first, or groups must be more than a word: half of them, or one if there are no other lines. */
static bool recognises_groups(struct span head) {
    size_t groups = 0, telling = 0, others = 0;
    bool is_dated = false;
    for (char *line; (line = span_take_line(&head)); free(line)) {
        double count;
        struct span frames;
        if (parse_group(span_of(line), &count, &frames) && looks_like_frames(frames)) {
            groups++;
            telling += has_comma_or_location(frames);
        } else if (is_date(span_of(line))) {
            is_dated |= groups + others == 0;
        } else {
            others += line[strspn(line, SPAN_BLANKS)] != '#';
        }
    }
    if (is_dated || telling * 2 >= groups)
        return groups > 0 && groups * 4 >= others;
    return telling > 0 && others == 0;
}

static int read_groups(struct input *input, struct import *import, struct error *error) {
    import->unit = unit_of(UNIT_THREADS);
    CLEANUP(named_stack_clear) struct named_stack stack = {0};
    struct span line;
    int r;
    while ((r = input_next_line(input, &line, error)) > 0) {
        struct span text = span_trim(line);
        if (text.length == 0 || text.text[0] == '#' || is_date(line))
            continue;
        double count;
        if (!parse_group(line, &count, &text)) {
            skipped_lines_add(&import->skipped, input, line);
            continue;
        }
        *span_end(text) = '\0';
        push_frames(&stack, text.text);
        named_stack_flush(&stack, import->profile, count);
    }
    return r;
}

const struct import_format pmp_format = {
    .name = "pt-pmp output",
    .recognises = recognises_groups,
    .read = read_groups,
};
