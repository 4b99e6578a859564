#include "formats/perf_line.h"

#include <ctype.h>

#include "formats/span.h"
#include "profile/frame.h"
#include "util/text.h"

enum {
    MAX_COMM = 15,
    MAX_HEADER_WORDS = 24,

    PID_WIDTH = 5,
    MISC_WIDTH = 6,
    PERIOD_WIDTH = 10,
    TIME_WIDTH = 13,
    ADDRESS_WIDTH = 16,
};

struct word {
    struct span span;
    size_t width; /* with the padding before it */
};

struct words {
    struct word items[MAX_HEADER_WORDS];
    size_t count;
};

static struct word next_word(const char *line, char **cursor) {
    const char *start = *cursor + (*cursor != line && **cursor);
    struct span span = span_next_word(cursor);
    return (struct word){.span = span, .width = (size_t)(*cursor - start)};
}

static bool is_hex(struct span word) {
    return word.length <= ADDRESS_WIDTH && span_consists_of(word, SPAN_HEX_DIGITS);
}

/* A command name such as "dd" is padded to the same width, but starts the line. */
static bool is_address(const char *line, struct word word) {
    return word.width >= ADDRESS_WIDTH && span_end(word.span) - line > ADDRESS_WIDTH &&
           is_hex(word.span) && (word.span.text[0] != '0' || word.span.length == 1);
}

static bool is_number(struct span word) {
    return word.length < 19 && span_consists_of(word, SPAN_DIGITS);
}

static bool is_id(struct span word) {
    return span_consists_of(word, SPAN_DIGITS "-/") && isdigit((unsigned char)span_end(word)[-1]);
}

static bool is_cpu(struct span word) {
    return word.length > 2 && word.text[0] == '[' && span_consists_of(word, "[-]" SPAN_DIGITS);
}

static bool ends_in_colon(struct span word) {
    return word.length > 1 && span_end(word)[-1] == ':';
}

static bool is_time(struct span word) {
    return ends_in_colon(word) && memchr(word.text, '.', word.length) &&
           span_consists_of((struct span){word.text, word.length - 1}, SPAN_DIGITS ".");
}

static bool is_event(struct span word) {
    return ends_in_colon(word) && !span_consists_of(word, SPAN_DIGITS ".:");
}

static bool is_page_size(struct span word) {
    return span_equal(word, "N/A") || (word.length > 1 && strchr("KMG", span_end(word)[-1]) &&
                                       is_number((struct span){word.text, word.length - 1}));
}

/* The last group in parentheses that can be a module, or nothing. A parameter list has no space
 * before it. Other fields follow the module only in a header, and then it is a path or in brackets.
 */
static struct span find_module(char *text) {
    char *end = span_end(span_trim(span_of(text)));
    char *close = memrchr(text, ')', (size_t)(end - text));
    size_t depth = 0;
    for (char *at = close; at && at > text; at--) {
        if (*at == ')' && depth++ == 0)
            close = at;
        if (*at != '(' || depth == 0 || --depth > 0 || !isblank((unsigned char)at[-1]))
            continue;
        bool is_path = (at[1] == '/' || at[1] == '[') && close[1] == ' ';
        if (close + 1 == end || is_path)
            return (struct span){at + 1, (size_t)(close - at) - 1};
    }
    return (struct span){0};
}

/* Registers, branches, an instruction or page sizes may follow the only frame of a sample. */
static struct span without_trailers(char *text) {
    static const char *const trailers[] = {" ABI:", " ilen:", " insn:", "   ", "\t"};
    struct span symbol = span_trim(span_of(text));
    for (size_t i = 0; i < COUNT_OF(trailers); i++) {
        char *at = memmem(symbol.text, symbol.length, trailers[i], strlen(trailers[i]));
        if (at)
            symbol = span_trim((struct span){symbol.text, (size_t)(at - symbol.text)});
    }
    for (;;) {
        char *space = memrchr(symbol.text, ' ', symbol.length);
        char *last = space ? space + 1 : symbol.text;
        struct span word = {last, (size_t)(span_end(symbol) - last)};
        if (!is_page_size(word) && !memmem(word.text, word.length, "/0x", 3))
            return symbol;
        symbol = span_trim((struct span){symbol.text, (size_t)(last - symbol.text)});
    }
}

bool perf_frame_parse(char *line, struct perf_frame *frame) {
    struct span address = span_next_word(&line);
    if (!is_hex(address))
        return false;

    struct span module = find_module(line);
    struct span symbol = module.text
                             ? span_trim((struct span){line, (size_t)(module.text - line) - 1})
                             : without_trailers(line);
    char *plus = memrchr(symbol.text, '+', symbol.length);
    if (plus && text_after(plus, "+0x"))
        symbol.length = (size_t)(plus - symbol.text);
    *frame = (struct perf_frame){
        .address = strtoull(address.text, NULL, 16),
        .has_letter = !span_consists_of(address, SPAN_DIGITS),
        .symbol = symbol,
        .module = module,
    };
    return true;
}

bool perf_frame_has_path(const struct perf_frame *frame) {
    return frame->module.length > 0 && strchr("/[", frame->module.text[0]);
}

/* The address of the data, its source and its weight come before the frame and look like one, and
 * the physical address comes after. A tracepoint's details may hold anything. */
static bool find_frame(char *line, char *cursor, struct perf_header *header) {
    char *last = NULL;
    struct word first = next_word(line, &(char *){cursor});
    for (struct word word; (word = next_word(line, &cursor)).span.length > 0;) {
        struct span next = span_next_word(&(char *){cursor});
        if (is_address(line, word) && (!last || (next.length > 0 && !is_page_size(next))))
            last = word.span.text;
    }
    struct perf_frame *frame = &header->frame;
    if (!perf_frame_parse(last ? last : first.span.text, frame))
        return false;
    if (perf_frame_has_path(frame) || is_address(line, first))
        return true;
    return frame->symbol.length > 0 && !memchr(frame->symbol.text, ' ', frame->symbol.length) &&
           (last ? perf_address_is_kernel(frame->address) : header->event.length == 0);
}

static size_t length_of(const struct words *words, size_t count) {
    return count ? (size_t)(span_end(words->items[count - 1].span) - words->items[0].span.text) : 0;
}

/* A name may end in a colon too, as "sshd: joe" does. Returns the count if there is no event. */
static size_t find_event(const struct words *words) {
    size_t found = words->count;
    for (size_t i = 0; i < words->count; i++) {
        if (!is_event(words->items[i].span))
            continue;
        if (length_of(words, i + 1) > MAX_COMM)
            return i;
        found = i;
    }
    /* Something that is neither a detail nor a frame follows, so it was a part of the name. */
    bool in_name = found + 1 < words->count && !is_number(words->items[found ? found - 1 : 0].span);
    return in_name ? words->count : found;
}

static bool is_misc(const struct word *word, bool is_first) {
    if (word->span.length > 2 || !span_consists_of(word->span, "KUHGg"))
        return false;
    return word->span.length + strspn(span_end(word->span), " ") >= MISC_WIDTH ||
           (!is_first && (is_cpu(word[-1].span) || is_id(word[-1].span)));
}

/* Takes the fields from the end of the first `count` words; the rest is the name, which may hold
 * spaces and numbers. Unless `is_aligned`, a short number may be the process ID. Returns whether
 * there is one. */
static bool parse_owner(const struct words *words, size_t count, bool is_aligned,
                        struct perf_header *header) {
    const struct word *items = words->items;
    if (count >= 2 && items[count - 2].span.length == strlen("2000-01-01") &&
        span_consists_of(items[count - 2].span, SPAN_DIGITS "-") &&
        memchr(items[count - 1].span.text, ':', items[count - 1].span.length))
        count -= 2;
    count -= count > 0 && is_misc(&items[count - 1], count == 1);
    count -= count > 0 && is_cpu(items[count - 1].span);

    const struct word *id = count > 0 && is_id(items[count - 1].span) ? &items[count - 1] : NULL;
    bool has_id = id && (id->width >= PID_WIDTH || id->span.length >= PID_WIDTH - 1 ||
                         !is_aligned || length_of(words, count) > MAX_COMM);
    header->comm = (struct span){items[0].span.text, length_of(words, count - has_id)};
    return has_id;
}

/* Returns where the details begin. */
static char *parse_after_time(const char *line, char *cursor, struct perf_header *header) {
    char *rest = cursor;
    struct word word = next_word(line, &cursor);
    struct span next = span_next_word(&(char *){cursor});
    /* An address can be all digits too, but is wider, and a name follows it. */
    if (is_number(word.span) && word.width < ADDRESS_WIDTH &&
        (word.width >= PERIOD_WIDTH || next.length == 0 || ends_in_colon(next) ||
         (next.length >= 6 && is_hex(next)))) {
        header->period = strtod(word.span.text, NULL);
        rest = cursor;
        word = next_word(line, &cursor);
    }
    if (!is_event(word.span))
        return rest;
    header->event = (struct span){word.span.text, word.span.length - 1};
    return cursor;
}

static char *parse_timed(const char *line, const struct words *words, struct perf_header *header) {
    const struct word *time = &words->items[words->count - 1];
    bool has_id = parse_owner(words, words->count - 1, time->width >= TIME_WIDTH, header);
    header->is_certain = has_id || header->comm.length <= MAX_COMM;
    header->has_exact_time =
        span_end(time->span) - strchr(time->span.text, '.') >= (ptrdiff_t)strlen(".000000:");
    return parse_after_time(line, span_end(time->span), header);
}

static char *parse_untimed(char *line, const struct words *words, struct perf_header *header) {
    size_t count = find_event(words);
    bool has_event = count < words->count;
    size_t used = count + has_event;
    if (has_event)
        header->event =
            (struct span){words->items[count].span.text, words->items[count].span.length - 1};
    if (count > 0 && words->items[count - 1].width >= PERIOD_WIDTH &&
        is_number(words->items[count - 1].span))
        header->period = strtod(words->items[--count].span.text, NULL);
    bool has_id = parse_owner(words, count, true, header);
    header->is_certain = has_event && has_id && header->comm.length <= MAX_COMM;
    return used > 0 ? span_end(words->items[used - 1].span) : line;
}

bool perf_header_parse(char *line, struct perf_header *header) {
    *header = (struct perf_header){0};
    struct words words = {0};
    bool is_timed = false;
    for (char *cursor = line; words.count < MAX_HEADER_WORDS && !is_timed;) {
        struct word word = next_word(line, &cursor);
        if (word.span.length == 0 || is_address(line, word))
            break;
        words.items[words.count++] = word;
        is_timed = is_time(word.span);
    }
    char *details =
        is_timed ? parse_timed(line, &words, header) : parse_untimed(line, &words, header);
    header->has_frame = find_frame(line, details, header);
    return header->is_certain || header->comm.length <= MAX_COMM;
}

bool perf_address_is_kernel(uint64_t address) {
    return address >= UINT64_C(0xffff800000000000);
}

static const char *frame_suffix(uint64_t address, const char *module) {
    if (perf_address_is_kernel(address) || text_after(module, "[kernel.") ||
        text_after(module, "vmlinux") || text_ends_with(module, ".ko") || strstr(module, ".ko."))
        return FRAME_SUFFIX_KERNEL;
    if (text_equal(module, "inlined"))
        return FRAME_SUFFIX_INLINED;
    if ((text_after(module, "perf-") && text_ends_with(module, ".map")) ||
        text_after(module, "jitted-") || text_after(module, "[JIT]"))
        return FRAME_SUFFIX_JIT;
    return "";
}

void perf_frame_push(const struct perf_frame *frame, struct named_stack *stack) {
    const char *module = "";
    if (frame->module.length > 0) {
        *span_end(frame->module) = '\0';
        module = basename(frame->module.text);
    }
    *span_end(frame->symbol) = '\0';
    named_stack_push_symbol(stack, frame->symbol.text, module,
                            frame_suffix(frame->address, module));
}
