/* The output of perf script: for each sample a header, then its frames, innermost first.
 *
 *     COMM PID[/TID] [CPU] TIME: PERIOD EVENT:
 *             ADDRESS SYMBOL+OFFSET (MODULE)
 *
 * Most fields are optional. Without call chains, the only frame follows the event. */
#include <ctype.h>

#include "formats/import.h"
#include "formats/symbol_name.h"
#include "profile/frame.h"
#include "util/text.h"

#define DIGITS "0123456789"
#define BLANKS " \t"
#define KERNEL_START UINT64_C(0xffff800000000000)

struct header {
    struct span comm;
    struct span event; /* may be empty */
    double period;     /* 0 if not shown */
    char *rest;
};

struct frame {
    uint64_t address;
    struct span symbol;
    struct span module; /* may be empty */
};

struct script {
    struct import *import;
    char *event; /* the first one seen; NULL before that */
    size_t other_events;

    bool in_sample;
    double weight; /* 0 for a sample of another event */
    uint32_t comm;
    frame_list frames;
};

static struct span next_word(char **cursor) {
    char *start = *cursor + strspn(*cursor, BLANKS);
    size_t length = strcspn(start, BLANKS "\r");
    *cursor = start + length;
    return (struct span){start, length};
}

static bool consists_of(struct span word, const char *characters) {
    return word.length > 0 && strspn(word.text, characters) >= word.length;
}

static bool ends_in_colon(struct span word) {
    return word.length > 1 && word.text[word.length - 1] == ':';
}

/* Parses what follows the process ID. */
static bool parse_fields(char *cursor, struct header *header) {
    struct span word = next_word(&cursor);
    if (word.text[0] == '[' && consists_of(word, "[-" DIGITS "]"))
        word = next_word(&cursor);
    bool timed = ends_in_colon(word) && consists_of(word, DIGITS ".:");
    header->rest = cursor;
    if (timed)
        word = next_word(&cursor);

    header->period = 0;
    /* A number with no time before it is the process ID, after a name that ends in a number. */
    char *ahead = cursor;
    struct span next = next_word(&ahead);
    /* An address can be all digits too, but a name follows it. */
    bool may_follow_period = next.length == 0 || ends_in_colon(next) ||
                             (next.length >= 6 && consists_of(next, DIGITS "abcdef"));
    if (timed && consists_of(word, DIGITS) && word.length < 19 && may_follow_period) {
        header->period = strtod(word.text, NULL);
        header->rest = cursor;
        word = next_word(&cursor);
    }
    bool has_event = ends_in_colon(word) && !consists_of(word, DIGITS ".:");
    header->event = (struct span){word.text, has_event ? word.length - 1 : 0};
    if (has_event)
        header->rest = cursor;
    return timed || has_event;
}

/* The name may hold spaces and numbers, so try each number in turn as the process ID. */
static bool parse_header(struct span line, struct header *header) {
    enum {
        MAX_COMM_WORDS = 16
    };
    char *cursor = line.text;
    struct span first = next_word(&cursor);
    for (int i = 0; i < MAX_COMM_WORDS; i++) {
        char *comm_end = cursor;
        if (consists_of(next_word(&cursor), DIGITS "-/") && parse_fields(cursor, header)) {
            header->comm = (struct span){first.text, (size_t)(comm_end - first.text)};
            return true;
        }
    }
    return false;
}

/* The opening parenthesis that matches the last character, or NULL. */
static char *last_group(struct span text) {
    if (text.length == 0 || text.text[text.length - 1] != ')')
        return NULL;
    size_t depth = 0;
    for (size_t at = text.length; at-- > 0;) {
        depth += text.text[at] == ')';
        if (text.text[at] == '(' && --depth == 0)
            return text.text + at;
    }
    return NULL;
}

static bool parse_frame(char *text, struct frame *frame) {
    struct span address = next_word(&text);
    if (!consists_of(address, DIGITS "abcdef") || address.length > 16)
        return false;
    struct span rest = span_trim((struct span){text, strlen(text)});
    *frame = (struct frame){strtoull(address.text, NULL, 16), rest, {rest.text, 0}};

    char *open = last_group(rest);
    if (open && isblank((unsigned char)open[-1])) {
        size_t before = (size_t)(open - rest.text);
        frame->symbol = span_trim((struct span){rest.text, before});
        frame->module = (struct span){open + 1, rest.length - before - 2};
    }
    return rest.length > 0;
}

static const char *frame_suffix(uint64_t address, const char *module) {
    if (address >= KERNEL_START || text_after(module, "[kernel.") ||
        text_after(module, "vmlinux") || text_ends_with(module, ".ko"))
        return FRAME_SUFFIX_KERNEL;
    if (text_equal(module, "inlined"))
        return FRAME_SUFFIX_INLINED;
    if ((text_after(module, "perf-") && text_ends_with(module, ".map")) ||
        text_after(module, "jitted-") || text_after(module, "[JIT]"))
        return FRAME_SUFFIX_JIT;
    return "";
}

static void push_frame(struct script *script, struct frame frame) {
    char *symbol = frame.symbol.text;
    symbol[frame.symbol.length] = '\0';
    const char *module = "";
    if (frame.module.length > 0) {
        frame.module.text[frame.module.length] = '\0';
        module = basename(frame.module.text);
    }
    const char *suffix = frame_suffix(frame.address, module);

    char *offset = strrchr(symbol, '+');
    if (offset && text_after(offset, "+0x"))
        *offset = '\0';
    if (!text_equal(suffix, FRAME_SUFFIX_JIT))
        symbol_name_shorten(symbol);

    /* perf does not say where a nameless function starts, so all of a module's are one frame. */
    CLEANUP(freep) char *unnamed = NULL;
    if (*module && (!*symbol || text_equal(symbol, FRAME_UNKNOWN))) {
        unnamed = *module == '[' ? xstrdup(module) : xasprintf("[%s]", module);
        symbol = unnamed;
    }
    frame_list_push(&script->frames, script->import->profile, symbol, strlen(symbol), suffix);
}

static void end_sample(struct script *script) {
    if (script->in_sample && script->weight > 0) {
        VECTOR_PUSH(&script->frames, script->comm);
        frame_list_flush_reversed(&script->frames, script->import->profile, script->weight);
    }
    script->frames.count = 0;
    script->in_sample = false;
}

static void adopt_event(struct script *script, const struct header *header) {
    script->event = xstrndup(header->event.text, header->event.length);
    bool is_clock = strstr(script->event, "cpu-clock") || strstr(script->event, "task-clock");
    if (is_clock || strstr(script->event, "cycles"))
        script->import->type = PROFILE_TYPE(TYPE_CPU);
    enum unit_kind counted = is_clock ? UNIT_NANOSECONDS : UNIT_EVENTS;
    script->import->unit = unit_of(header->period > 0 ? counted : UNIT_SAMPLES);
}

static void begin_sample(struct script *script, const struct header *header) {
    end_sample(script);
    if (!script->event)
        adopt_event(script, header);
    bool counts = strlen(script->event) == header->event.length &&
                  memcmp(script->event, header->event.text, header->event.length) == 0;
    script->other_events += !counts;
    script->in_sample = true;
    script->weight = !counts ? 0 : header->period > 0 ? header->period : 1;
    script->comm = profile_frame(script->import->profile, header->comm.text, header->comm.length);

    struct frame frame;
    if (parse_frame(header->rest, &frame))
        push_frame(script, frame);
}

static bool read_line(struct script *script, struct span line) {
    struct header header;
    struct frame frame;
    /* A frame's symbol can look like the fields of a header, but only frames follow a tab. */
    if (line.text[0] != '\t' && parse_header(line, &header)) {
        begin_sample(script, &header);
    } else if (script->in_sample && parse_frame(line.text, &frame)) {
        push_frame(script, frame);
    } else {
        return span_trim(line).length == 0;
    }
    return true;
}

static bool claims_line(struct span line) {
    struct header header;
    struct frame frame;
    return parse_header(line, &header) ||
           (parse_frame(line.text, &frame) && (frame.module.length > 0 || line.text[0] == '\t'));
}

static int read_script(struct input *input, struct import *import, struct error *error) {
    import->owners.thread = true;
    struct script script = {.import = import};
    struct span line;
    int r;
    while ((r = input_next_line(input, &line, error)) > 0)
        if (line.text[0] != '#' && !read_line(&script, line))
            skipped_lines_add(&import->skipped, input, line);
    end_sample(&script);
    if (script.other_events > 0)
        error_format(&import->remark,
                     "only the first event, %s, is shown; %zu samples are of others", script.event,
                     script.other_events);
    free(script.event);
    VECTOR_CLEAR(&script.frames);
    return r;
}

const struct import_format perf_script_format = {
    .name = "perf script output",
    .claims = claims_line,
    .read = read_script,
};
