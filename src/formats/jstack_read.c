/* HotSpot's thread dumps, from jstack, jcmd Thread.print or SIGQUIT. Several in a row are summed.
 *
 *     "main" #1 prio=5 os_prio=0 tid=0x00007f3c nid=0x1a waiting on condition [0x00007f3d]
 *        java.lang.Thread.State: TIMED_WAITING (sleeping)
 *             at java.lang.Thread.sleep(java.base@17/Native Method)
 *
 * A dump often lies inside a log, so only lines within a thread's entry can be bad. */
#include <ctype.h>

#include "formats/import.h"
#include "profile/frame.h"
#include "util/text.h"

#define STATE_LABEL "java.lang.Thread.State: "

struct dump {
    struct import *import;
    char *thread;                     /* NULL between entries */
    const struct profile_type *state; /* cpu or offcpu; NULL for an entry that does not count */
    frame_list frames;
    size_t running;
    size_t waiting;
};

/* A log that was truncated while open has NUL bytes. */
static bool recognises_dump(struct span head) {
    const char *label = memmem(head.text, head.length, STATE_LABEL, strlen(STATE_LABEL));
    return label && label > head.text && isspace((unsigned char)label[-1]);
}

/* The JVM's own threads have no Java frames, and say RUNNABLE even when they sleep. */
static void end_thread(struct dump *dump) {
    struct import *import = dump->import;
    bool waits = dump->state == PROFILE_TYPE(TYPE_OFFCPU);
    if (dump->thread && dump->state && dump->frames.count > waits) {
        *(waits ? &dump->waiting : &dump->running) += 1;
        if (profile_type_includes(import->type, dump->state)) {
            frame_list_push(&dump->frames, import->profile, dump->thread, strlen(dump->thread), "");
            frame_list_flush_reversed(&dump->frames, import->profile, 1);
        }
    }
    free(TAKE(dump->thread));
    dump->state = NULL;
    dump->frames.count = 0;
}

static void set_state(struct dump *dump, const char *state) {
    if (text_after(state, "RUNNABLE")) {
        dump->state = PROFILE_TYPE(TYPE_CPU);
    } else if (text_after(state, "BLOCKED") || text_after(state, "WAITING") ||
               text_after(state, "TIMED_WAITING")) {
        dump->state = PROFILE_TYPE(TYPE_OFFCPU);
        frame_list_push(&dump->frames, dump->import->profile, FRAME_SLEEP, strlen(FRAME_SLEEP), "");
    }
}

static void push_method(struct dump *dump, const char *method) {
    size_t length = strcspn(method, "(");
    /* A lambda's class is named after its address, which differs from run to run. */
    const char *address = memmem(method, length, "/0x", 3);
    const char *rest = address ? memchr(address, '.', length - (size_t)(address - method)) : NULL;
    CLEANUP(freep)
    char *name = rest ? xasprintf("%.*s%.*s", (int)(address - method), method,
                                  (int)(method + length - rest), rest)
                      : xstrndup(method, length);
    frame_list_push(&dump->frames, dump->import->profile, name, strlen(name), FRAME_SUFFIX_JIT);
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
        dump->thread = xstrndup(text + 1, (size_t)(strrchr(text, '"') - text) - 1);
    } else if (!dump->thread) {
        return true;
    } else if ((value = text_after(text, STATE_LABEL)) && !dump->state) {
        set_state(dump, value);
    } else if ((value = text_after(text, "at "))) {
        push_method(dump, value);
    } else if (text_after(text, "JNI global") || text_after(text, "Full thread dump")) {
        end_thread(dump);
    } else if (text[0] && dump->state) {
        return is_annotation(text);
    }
    return true;
}

static int read_dump(struct input *input, struct import *import, struct error *error) {
    import->type = import->wanted ? import->wanted : PROFILE_TYPE(TYPE_CPU);
    import->unit = unit_of(UNIT_THREADS);
    import->owners.thread = true;
    struct dump dump = {.import = import};
    struct span line;
    int r;
    while ((r = input_next_line(input, &line, error)) > 0)
        if (!read_line(&dump, line))
            skipped_lines_add(&import->skipped, input, line);
    end_thread(&dump);
    VECTOR_CLEAR(&dump.frames);
    if (r < 0)
        return r;

    if (profile_stack_count(import->profile) == 0)
        return error_set(error, -ENODATA,
                         "no thread counts as %s: %zu are RUNNABLE (--type cpu) and %zu are "
                         "blocked or waiting (--type offcpu)",
                         import->type->name, dump.running, dump.waiting);
    if (!import->wanted && dump.waiting > 0)
        error_format(&import->remark,
                     "only RUNNABLE threads are shown; --type wall adds the %zu "
                     "blocked or waiting",
                     dump.waiting);
    return 0;
}

const struct import_format jstack_format = {
    .name = "part of a thread dump",
    .recognises = recognises_dump,
    .read = read_dump,
};
