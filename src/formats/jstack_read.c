/* HotSpot's thread dumps, from jstack, jcmd Thread.print or SIGQUIT. Several in a row are summed.
 *
 *     "main" #1 prio=5 os_prio=0 tid=0x00007f3c nid=0x1a waiting on condition [0x00007f3d]
 *        java.lang.Thread.State: TIMED_WAITING (sleeping)
 *             at java.lang.Thread.sleep(java.base@17/Native Method)
 *
 * A dump often lies inside a log, so only lines within a thread's entry can be bad. */
#include <ctype.h>

#include "formats/java_threads.h"
#include "util/text.h"

#define STATE_LABEL "java.lang.Thread.State: "
/* In place of its state, the carrier of a virtual thread has this. */
#define CARRIER_LABEL "Carrying virtual thread #"
/* After the carrier's frames, newer JVMs list those of the virtual thread. */
#define MOUNTED_LABEL "Mounted virtual thread"

struct dump {
    struct java_threads threads;
    bool has_state;
    size_t carrier_frames; /* 0 unless a virtual thread's follow */
};

/* A log that was truncated while open has NUL bytes. */
static bool has_label(struct span head, const char *text) {
    const char *label = memmem(head.text, head.length, text, strlen(text));
    return label && label > head.text && isspace((unsigned char)label[-1]);
}

static bool recognises_dump(struct span head) {
    return has_label(head, STATE_LABEL) || has_label(head, CARRIER_LABEL);
}

static void end_thread(struct dump *dump) {
    struct named_stack *stack = &dump->threads.stack;
    if (dump->carrier_frames > 0 && dump->carrier_frames < stack->frames.count)
        named_stack_move_inside(stack, dump->carrier_frames);
    java_threads_end(&dump->threads);
    dump->has_state = false;
    dump->carrier_frames = 0;
}

static void set_state(struct dump *dump, enum java_state state) {
    if (!dump->has_state)
        dump->threads.state = state;
    dump->has_state = true;
}

static bool push_method(struct dump *dump, const char *element) {
    /* A virtual thread that is pinned keeps its carrier while it waits. */
    if (text_after(element, "java.lang.VirtualThread.parkOnCarrierThread("))
        dump->threads.state = JAVA_WAITING;
    return java_threads_push(&dump->threads, element);
}

static bool is_annotation(const char *text) {
    return text[0] == '-' || text_after(text, "Locked ownable") ||
           text_after(text, "No compile task") || text_after(text, "Compiling:");
}

static bool read_line(struct dump *dump, struct span line) {
    struct span trimmed = span_trim(line);
    char *text = trimmed.text;
    text[trimmed.length] = '\0';
    const char *value;
    if (text[0] == '"' && strchr(text + 1, '"')) {
        end_thread(dump);
        struct span name = {text + 1, (size_t)(strrchr(text, '"') - text) - 1};
        java_threads_begin(&dump->threads, name, JAVA_IDLE);
    } else if (!dump->threads.name) {
        return true;
    } else if ((value = text_after(text, STATE_LABEL))) {
        set_state(dump, java_state_of(value));
    } else if (text_after(text, CARRIER_LABEL)) {
        set_state(dump, JAVA_RUNNING);
    } else if (text_after(text, MOUNTED_LABEL)) {
        dump->carrier_frames = dump->threads.stack.frames.count;
    } else if (text_after(text, "JNI global") || text_after(text, "Full thread dump")) {
        end_thread(dump);
    } else if (text[0] && dump->has_state) {
        return (value = text_after(text, "at ")) ? push_method(dump, value) : is_annotation(text);
    }
    return true;
}

static int read_dump(struct input *input, struct import *import, struct error *error) {
    struct dump dump = {.threads.import = import};
    struct span line;
    int r;
    while ((r = input_next_line(input, &line, error)) > 0)
        if (!read_line(&dump, line))
            skipped_lines_add(&import->skipped, input, line);
    end_thread(&dump);
    if (r >= 0)
        r = java_threads_finish(&dump.threads, error);
    java_threads_clear(&dump.threads);
    return r;
}

const struct import_format jstack_format = {
    .name = "part of a thread dump",
    .recognises = recognises_dump,
    .read = read_dump,
};
