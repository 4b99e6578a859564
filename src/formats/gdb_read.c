/* gdb's backtraces, alone or in the log of a session; and those of pstack, eu-stack and
 * coredumpctl, which look much the same. Each counts as one thread.
 *
 *     Thread 2 (Thread 0x7ffff7a1d6c0 (LWP 3485) "worker"):
 *     #0  0x00007ffff7af1df2 in poll () from /lib/libc.so.6
 *     #1  0x0000555555555264 in serve (port=80) at main.c:16
 *
 * All else that gdb prints is passed over. It wraps a long line only after the function's name. */
#include <ctype.h>

#include "formats/import.h"
#include "formats/named_stack.h"
#include "formats/symbol_name.h"
#include "profile/frame.h"
#include "util/text.h"

#define NO_BREAK_SPACE "\xc2\xa0"
#define SIGNAL_FRAME "<signal handler called>"

struct frame {
    size_t number;
    bool has_address;
    bool is_whole;    /* else the line is not as these tools write it */
    struct span name; /* eu-stack leaves out one that it does not know */
    char *rest;
};

struct session {
    struct import *import;
    char *thread; /* from the title of the next backtrace, or NULL */
    bool is_titled;
    size_t next;      /* the number of the frame that would continue the backtrace; 0 for none */
    bool has_address; /* some frame of it does; with "set print address off" none has */
    bool is_damaged;
    size_t strays; /* frames in a row that continue none */
    struct named_stack stack;
    struct named_stack lone; /* the last frame #0 that had no title and no callers */
};

/* A space outside brackets ends the name, unless more of it follows. Returns 0 if the brackets
 * stay open, or if a path follows at once or stands for it, as in a sanitizer's report. */
static size_t name_length(const char *text) {
    if (text_after(text, "(/") || text_after(text, "(<unknown module>)"))
        return 0;
    struct name_scanner scanner = {.name = text};
    for (; text[scanner.at]; name_scanner_step(&scanner)) {
        const char *here = text + scanner.at;
        if (*here != ' ' || !name_scanner_is_outside(&scanner))
            continue;
        if (here[1] == '/')
            return 0;
        bool is_decltype = scanner.at == strlen("decltype") && text_after(text, "decltype");
        if ((here[1] == '(' && !is_decltype && !text_after(here, " (anonymous namespace)")) ||
            text_after(here, " - "))
            break;
    }
    return name_scanner_is_outside(&scanner) ? scanner.at : 0;
}

/* Without a list of arguments, a space may begin anything, such as a sanitizer's file name. */
static bool is_bare_name(const char *text) {
    CLEANUP(freep) char *name = xstrdup(text);
    symbol_name_shorten(name);
    for (struct name_scanner scanner = {.name = name}; name[scanner.at];
         name_scanner_step(&scanner))
        if (name[scanner.at] == ' ' && name_scanner_is_outside(&scanner))
            return false;
    return true;
}

static bool parse_frame(char *text, struct frame *frame) {
    size_t digits = text[0] == '#' ? strspn(text + 1, SPAN_DIGITS) : 0;
    if (digits == 0 || digits > 9 || !isblank((unsigned char)text[1 + digits]))
        return false;
    *frame = (struct frame){.number = strtoul(text + 1, &text, 10)};
    text += strspn(text, SPAN_BLANKS);
    frame->has_address = text_after(text, "0x");
    if (frame->has_address) {
        span_next_word(&text);
        text += strspn(text, SPAN_BLANKS);
        text += text_after(text, "in ") ? strlen("in ") : 0;
    }
    size_t length = name_length(text);
    frame->rest = text + length;
    frame->name = (struct span){text, length};
    frame->is_whole =
        length > 0 ? *frame->rest || is_bare_name(text) : !*text && frame->has_address;
    return true;
}

/* The log of a terminal has colours and the like, and a web page has spaces that do not break. */
static void cut_escapes(char *line) {
    char *out = line;
    for (const char *in = line; *in;) {
        if (text_after(in, "\033[")) {
            in += 2 + strspn(in + 2, SPAN_DIGITS ";?");
            in += *in != '\0';
        } else if (text_after(in, NO_BREAK_SPACE)) {
            in += strlen(NO_BREAK_SPACE);
            *out++ = ' ';
        } else {
            *out++ = *in++;
        }
    }
    *out = '\0';
}

/* The pager's prompt stays at the start of the next line. */
static char *clean(char *line) {
    cut_escapes(line);
    char *text = text_trim(line);
    char *frame = text_after(text, "--") && strstr(text, "Type <") ? strchr(text, '#') : NULL;
    return frame ? frame : text;
}

static bool is_telling_frame(char *line) {
    struct frame frame;
    if (!parse_frame(clean(line), &frame) || !frame.is_whole)
        return false;
    return frame.has_address ||
           (text_after(frame.rest, " (") &&
            (strchr(frame.rest, '=') || strstr(frame.rest, "()") || !frame.rest[2]));
}

static bool recognises_backtrace(struct span head) {
    return span_has_line(head, is_telling_frame);
}

static bool is_title(const char *text) {
    const char *number = text_after(text, "Thread ");
    if (!number)
        number = text_after(text, "TID ");
    if (!number)
        number = text_after(text, "Stack trace of thread ");
    return number && isdigit((unsigned char)*number) && text_ends_with(text, ":");
}

/* The name in a title, or NULL. A core file has none. */
static char *thread_name(const char *title) {
    const char *open = strchr(title, '"');
    const char *close = strrchr(title, '"');
    return open != close ? xstrndup(open + 1, (size_t)(close - open) - 1) : NULL;
}

static bool names_thread(char *line) {
    const char *text = clean(line);
    CLEANUP(freep) char *name = is_title(text) ? thread_name(text) : NULL;
    return name != NULL;
}

static void add_stack(struct session *session, struct named_stack *stack) {
    if (session->import->owners.thread)
        named_stack_push_text(stack, session->thread ? session->thread : FRAME_UNKNOWN);
    named_stack_flush(stack, session->import->profile, 1);
}

/* gdb also shows the innermost frame by itself, when it opens a core file or selects a thread. */
static void end_backtrace(struct session *session) {
    if (session->next == 0)
        return;
    for (size_t i = 0; i < session->stack.frames.count && !session->has_address; i++)
        session->stack.frames.items[i].suffix = "";
    if (session->stack.frames.count == 1 && !session->is_titled && !session->is_damaged) {
        named_stack_clear(&session->lone);
        session->lone = session->stack;
        session->stack = (struct named_stack){0};
    } else if (!session->is_damaged) {
        add_stack(session, &session->stack);
    }
    named_stack_reset(&session->stack);
    free(TAKE(session->thread));
    session->next = 0;
    session->is_titled = session->has_address = session->is_damaged = false;
}

static void truncate_backtrace(struct session *session) {
    if (session->next > 0)
        named_stack_push_text(&session->stack, FRAME_TRUNCATED);
    end_backtrace(session);
}

static struct named_frame *last_frame(struct session *session) {
    return &session->stack.frames.items[session->stack.frames.count - 1];
}

static bool last_frame_is(const struct session *session, const char *name) {
    size_t count = session->stack.frames.count;
    return count > 0 && text_equal(named_stack_name(&session->stack, count - 1), name);
}

/* Names a nameless frame after the library that `text` says it is from. */
static void take_library(struct session *session, const char *text) {
    const char *from = strstr(text, "from ");
    if (!from || !last_frame_is(session, FRAME_UNKNOWN))
        return;
    char nameless[] = "";
    session->stack.frames.count--;
    named_stack_push_symbol(&session->stack, nameless, from + strlen("from "), "");
}

static void push_frame(struct session *session, const struct frame *frame) {
    CLEANUP(freep) char *name = xstrndup(frame->name.text, frame->name.length);
    /* A caller has no address of its own if the frame before was inlined into it. */
    if (!frame->has_address && frame->number > 0 && !text_equal(name, SIGNAL_FRAME) &&
        !last_frame_is(session, SIGNAL_FRAME))
        last_frame(session)->suffix = FRAME_SUFFIX_INLINED;
    session->has_address |= frame->has_address;
    session->next = frame->number + 1;

    symbol_name_shorten(name);
    bool is_unknown = !*name || text_equal(name, "??") || text_equal(name, "n/a");
    named_stack_push_text(&session->stack, is_unknown ? FRAME_UNKNOWN : name);
    take_library(session, frame->rest);
}

static bool read_frame(struct session *session, const struct frame *frame) {
    if (frame->number == 0)
        end_backtrace(session);
    if (frame->number > session->next)
        truncate_backtrace(session);
    if (frame->number != session->next) {
        /* One such frame is what "up" or "frame" shows. */
        end_backtrace(session);
        return ++session->strays == 1;
    }
    session->strays = 0;
    push_frame(session, frame);
    session->is_damaged |= !frame->is_whole;
    return frame->is_whole;
}

static bool read_line(struct session *session, char *line) {
    char *text = clean(line);
    struct frame frame;
    if (parse_frame(text, &frame))
        return read_frame(session, &frame);

    bool is_source = isdigit((unsigned char)*line) && line[strspn(line, SPAN_DIGITS)] == '\t';
    if (is_title(text)) {
        end_backtrace(session);
        free(session->thread);
        session->thread = thread_name(text);
        session->is_titled = true;
    } else if (text_after(text, "(More stack frames") || text_after(text, "Backtrace stopped")) {
        truncate_backtrace(session);
    } else if (text_after(text, "(gdb)") || is_source) {
        end_backtrace(session);
        session->strays = 0;
    } else if (text_after(text, "from ")) {
        take_library(session, text);
    }
    return true;
}

static int read_session(struct input *input, struct import *import, struct error *error) {
    import->unit = unit_of(UNIT_THREADS);
    import->owners.thread = span_has_line(input_head(input), names_thread);
    struct session session = {.import = import};
    struct span line;
    int r;
    while ((r = input_next_line(input, &line, error)) > 0)
        if (!read_line(&session, line.text))
            skipped_lines_add(&import->skipped, input, span_of(line.text));
    end_backtrace(&session);
    if (profile_stack_count(import->profile) == 0 && session.lone.frames.count > 0)
        add_stack(&session, &session.lone);
    free(session.thread);
    named_stack_clear(&session.stack);
    named_stack_clear(&session.lone);
    return r;
}

const struct import_format gdb_format = {
    .name = "part of a backtrace from gdb",
    .recognises = recognises_backtrace,
    .read = read_session,
};
