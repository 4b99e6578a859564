/* pt-pmp's output: a date, then "COUNT innermost,...,outermost" for each group of threads. */
#include <ctype.h>
#include <time.h>

#include "formats/import.h"
#include "profile/frame.h"
#include "util/text.h"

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

/* pt-pmp cuts a C++ name at its first space, so a comma inside one is followed by the location in
 * parentheses, or by the comma that ends the frame. Whole names have a space after theirs. */
static bool ends_frame(struct span frames, size_t at) {
    if (at == frames.length)
        return true;
    if (frames.text[at] != ',' || at + 1 == frames.length)
        return frames.text[at] == ',';
    const char *next = frames.text + at + 1;
    return !strchr("(, ", *next) || text_after(next, "(anonymous");
}

/* Drops the "(libc.so.6)" or "(file.cc:123)" after a name, so that a function is one frame. */
static size_t name_length(const char *frame, size_t length) {
    const char *open = memrchr(frame, '(', length);
    if (!open || open == frame || frame[length - 1] != ')')
        return length;
    size_t name = (size_t)(open - frame);
    bool is_location = memchr(open, '.', length - name) || memchr(open, ':', length - name);
    return is_location ? name : length;
}

static void push_frame(frame_list *frames, struct profile *profile, const char *frame,
                       size_t length) {
    length = name_length(frame, length);
    if (length == 2 && text_after(frame, "??"))
        frame_list_push(frames, profile, FRAME_UNKNOWN, strlen(FRAME_UNKNOWN), "");
    else if (length > 0)
        frame_list_push(frames, profile, frame, length, "");
}

static bool claims_line(struct span line) {
    double count;
    struct span frames;
    return is_date(line) || parse_group(line, &count, &frames);
}

static int read_groups(struct input *input, struct import *import, struct error *error) {
    import->unit = unit_of(UNIT_THREADS);
    frame_list frames = {0};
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
        for (size_t start = 0, at = 0; at <= text.length; at++)
            if (ends_frame(text, at)) {
                push_frame(&frames, import->profile, text.text + start, at - start);
                start = at + 1;
            }
        frame_list_flush_reversed(&frames, import->profile, count);
    }
    VECTOR_CLEAR(&frames);
    return r;
}

const struct import_format pmp_format = {
    .name = "pt-pmp output",
    .claims = claims_line,
    .read = read_groups,
};
