#include "formats/import.h"

#include <stdarg.h>

#include "formats/folded_guess.h"
#include "formats/pmp_read.h"
#include "util/text.h"

#define KNOWN_FORMATS                                                                              \
    "folded stacks, profile.proto, and the output of perf script, bpftrace, gdb, pt-pmp, jstack, " \
    "jcmd, jemalloc and gperftools"

/* The first that recognises a file reads it. When two claim as many lines, the earlier one wins. */
static const struct import_format *const formats[] = {
    &jemalloc_format, &gperftools_format, &gperftools_cpu_format, &jeprof_raw_format,
    &pprof_format,    &jcmd_json_format,  &jstack_format,         &jcmd_format,
    &bpftrace_format, &gdb_format,        &perf_script_format,    &folded_format,
    &pmp_format,
};

/* Files that are easily given by mistake. */
static const struct {
    const char *signature;
    const char *advice;
} mistakes[] = {
    {"PERFILE2", "this is a perf.data file; pipe it through: perf script -i FILE"},
    {"\177ELF", "this is a program or a core file, not a profile"},
    {"\x28\xb5\x2f\xfd", "this is compressed with zstd; pipe it through zstdcat"},
    {"\3757zXZ", "this is compressed with xz; pipe it through xzcat"},
    {"BZh9", "this is compressed with bzip2; pipe it through bzcat"},
    {"PK\3\4", "this is a zip archive; unpack it first"},
    {"<?xml", "this is XML or SVG; give the profile that it was made from"},
    {"<!DOCTYPE", "this is a web page; give the profile that it was made from"},
    {"<!doctype", "this is a web page; give the profile that it was made from"},
    {"JAVA PROFILE ", "this is a Java heap dump, which holds objects and no profile"},
    {"# To display the perf.data", "this is the output of perf report; give that of perf script"},
    {"# HELP ", "these are Prometheus metrics, not a profile"},
    {"{\"type\": \"attached_probes", "this is bpftrace's JSON; run it without -f json"},
    {"{\"type\": \"map", "this is bpftrace's JSON; run it without -f json"},
    {"{\"", "this is JSON; stackctl reads " KNOWN_FORMATS},
};

enum {
    LINES_TO_JUDGE = 2000,
    /* A format must claim one line in this many. */
    LEAST_SHARE = 5,
    DEEP_STACK = 64 << 10,
};

static void quote(char *buffer, size_t size, struct span line) {
    line = span_trim(line);
    size_t length = line.length < size ? line.length : size - sizeof("...");
    memcpy(buffer, line.text, length);
    text_make_bytes_printable(buffer, length);
    snprintf(buffer + length, size - length, "%s", length < line.length ? "..." : "");
}

void import_remark(struct import *import, const char *format, ...) {
    char *text = import->remark.text;
    size_t size = sizeof(import->remark.text);
    if (*text)
        strncat(text, "; ", size - strlen(text) - 1);
    size_t length = strlen(text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + length, size - length, format, arguments);
    va_end(arguments);
    text_make_printable(text);
}

void skipped_lines_add(struct skipped_lines *skipped, const struct input *input, struct span line) {
    if (skipped->count++ > 0)
        return;
    skipped->first_number = input_line_number(input);
    quote(skipped->first_text, sizeof(skipped->first_text), line);
}

void frame_list_push(frame_list *frames, struct profile *profile, const char *name, size_t length,
                     const char *suffix) {
    CLEANUP(freep) char *joined = *suffix ? xasprintf("%.*s%s", (int)length, name, suffix) : NULL;
    VECTOR_PUSH(frames, joined ? profile_frame(profile, joined, strlen(joined))
                               : profile_frame(profile, name, length));
}

void frame_list_flush_reversed(frame_list *frames, struct profile *profile, double weight) {
    for (size_t i = 0; i < frames->count / 2; i++) {
        uint32_t inner = frames->items[i];
        frames->items[i] = frames->items[frames->count - 1 - i];
        frames->items[frames->count - 1 - i] = inner;
    }
    if (frames->count > 0)
        profile_add(profile, frames->items, frames->count, weight);
    frames->count = 0;
}

void import_place(struct import *import, const char *frame, const char *module) {
    if (!import->placements || !*basename(module))
        return;
    uint32_t pair[] = {
        profile_frame(import->placements, frame, strlen(frame)),
        profile_frame(import->placements, basename(module), strlen(basename(module)))};
    profile_add(import->placements, pair, COUNT_OF(pair), 1);
}

struct votes {
    size_t claimed[COUNT_OF(formats)];
    size_t lines;
    char first_line[64];
};

static void vote(struct votes *votes, struct span line) {
    if (span_trim(line).text[0] == '#')
        return;
    if (votes->lines++ == 0)
        quote(votes->first_line, sizeof(votes->first_line), line);
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (formats[i]->claims && formats[i]->claims(line))
            votes->claimed[i]++;
}

/* The format that claims the most lines, if that is enough; or NULL. */
static const struct import_format *elect(struct span head, const struct import_format *wins_ties,
                                         struct votes *votes) {
    for (char *line; votes->lines < LINES_TO_JUDGE && (line = span_take_line(&head)); free(line))
        vote(votes, span_of(line));
    size_t best = 0;
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (votes->claimed[i] + (formats[i] == wins_ties) > votes->claimed[best])
            best = i;
    bool is_enough = votes->claimed[best] > 0 && votes->claimed[best] * LEAST_SHARE >= votes->lines;
    return is_enough ? formats[best] : NULL;
}

static const char *const doubts[] = {
    [GUESS_COUNTERS] = "look like counters, not stacks",
    [GUESS_LOG] = "look like a log, not stacks",
    [GUESS_OTHER_TEXT] = "do not look like stacks",
};

static int recognise_text(struct span head, struct import *import,
                          const struct import_format **format, struct error *error) {
    struct votes votes = {0};
    *format = elect(head, import->is_named_folded ? &folded_format : NULL, &votes);
    bool is_vouched_for = import->is_named_folded || import->has_stated_type;
    enum folded_guess guess =
        *format == &folded_format && !is_vouched_for ? folded_guess(head) : GUESS_STACKS;
    if (import->is_named_pmp && (!*format || doubts[guess]) && pmp_has_group(head)) {
        *format = &pmp_format;
        return 0;
    }
    if (doubts[guess])
        return error_set(error, -EBADMSG,
                         "unknown format, which begins \"%s\"; its lines end in numbers but %s; if "
                         "they are, give --type or end the file's name in .folded",
                         votes.first_line, doubts[guess]);
    if (guess == GUESS_BARE_NAMES)
        import_remark(import, "read as folded stacks of one frame, but it may be no profile; give "
                              "--type to say that it is");
    if (*format)
        return 0;

    if (memchr(head.text, '\0', head.length))
        return error_set(error, -EBADMSG, "unknown binary format; stackctl reads " KNOWN_FORMATS);
    /* The count of a very deep stack lies beyond the head. */
    if (votes.lines <= 1 && head.length > DEEP_STACK) {
        *format = &folded_format;
        return 0;
    }
    if (votes.lines == 0)
        return error_set(error, -ENODATA,
                         "it holds no stacks: each line is blank or starts with #");
    return error_set(error, -EBADMSG,
                     "unknown format, which begins \"%s\"; stackctl reads " KNOWN_FORMATS,
                     votes.first_line);
}

static int recognise(struct span head, struct import *import, const struct import_format **format,
                     struct error *error) {
    if (head.length == 0)
        return error_set(error, -ENODATA, "it is empty");
    for (size_t i = 0; i < COUNT_OF(mistakes); i++)
        if (text_after(head.text, mistakes[i].signature) && !jcmd_json_format.recognises(head))
            return error_set(error, -EBADMSG, "%s", mistakes[i].advice);
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (formats[i]->recognises && formats[i]->recognises(head)) {
            *format = formats[i];
            return 0;
        }
    return recognise_text(head, import, format, error);
}

int import_read(struct input *input, struct import *import, struct error *error) {
    const struct import_format *format;
    int r = recognise(input_head(input), import, &format, error);
    if (r < 0)
        return r;
    if (import->event && !format->has_events)
        return error_set(error, -ENODATA, "it has no events to choose from");
    import->format = format->name;
    r = format->read(input, import, error);
    if (r < 0)
        return r;

    if (profile_total(import->profile) > 0)
        return 0;
    if (import->skipped.count > 0)
        return error_set(error, -ENODATA, "it holds no stacks; line %zu, \"%s\", is not %s",
                         import->skipped.first_number, import->skipped.first_text, format->name);
    return error_set(error, -ENODATA, "it holds no stacks that have any weight");
}
