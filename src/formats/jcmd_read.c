/* The thread dumps of jcmd Thread.dump_to_file, which list virtual threads too, as text or as JSON.
 * Before JDK 25 they have no states, and no "at".
 *
 *     #31 "order-1" virtual RUNNABLE 2026-01-05T09:00:00Z
 *         at java.base/java.lang.VirtualThread.run(VirtualThread.java:309) */
#include <ctype.h>

#include "formats/java_threads.h"
#include "util/json_value.h"
#include "util/text.h"

#define JSON_KEY "\"threadDump\""

enum {
    MAX_JSON_BYTES = 256 << 20
};

/* Virtual threads have no name unless they are given one. */
static void begin_thread(struct java_threads *threads, struct span name, bool is_virtual,
                         const char *state) {
    char nameless[] = "[virtual]";
    java_threads_begin(threads, name.length == 0 && is_virtual ? span_of(nameless) : name,
                       *state ? java_state_of(state) : JAVA_UNSTATED);
}

/* Returns what follows the name, or NULL. */
static const char *parse_title(char *text, struct span *name) {
    size_t digits = text[0] == '#' ? strspn(text + 1, SPAN_DIGITS) : 0;
    if (digits == 0 || !text_after(text + 1 + digits, " \""))
        return NULL;
    char *start = text + digits + strlen("# \"");
    char *end = strrchr(start, '"');
    if (!end)
        return NULL;
    *name = (struct span){start, (size_t)(end - start)};
    return text_skip_spaces(end + 1);
}

/* The method has no space in its name, and its source follows in parentheses. */
static const char *find_element(const char *text) {
    const char *element = text_after(text, "at ") ? text + strlen("at ") : text;
    return element[strcspn(element, " (")] == '(' && text_ends_with(element, ")") ? element : NULL;
}

static bool recognises_text(struct span head) {
    bool after_title = false;
    bool found = false;
    for (char *line; !found && (line = span_take_line(&head)); free(line)) {
        char *text = text_trim(line);
        found = after_title && find_element(text);
        after_title = parse_title(text, &(struct span){0});
    }
    return found;
}

static bool read_line(struct java_threads *threads, char *text) {
    struct span name;
    const char *rest = parse_title(text, &name);
    const char *element = find_element(text);
    if (rest) {
        const char *state = text_after(rest, "virtual");
        begin_thread(threads, name, state, state ? text_skip_spaces(state) : rest);
    } else if (element) {
        return threads->name && java_threads_push(threads, element);
    } else if (isdigit((unsigned char)*text)) {
        /* The process ID, the time and the version, with which each dump begins. */
        java_threads_end(threads);
    } else {
        return !*text || *text == '-' || *text == '#';
    }
    return true;
}

static int read_text(struct input *input, struct import *import, struct error *error) {
    CLEANUP(java_threads_clear) struct java_threads threads = {.import = import};
    struct span line;
    int r;
    while ((r = input_next_line(input, &line, error)) > 0)
        if (!read_line(&threads, text_trim(line.text)))
            skipped_lines_add(&import->skipped, input, span_of(line.text));
    return r < 0 ? r : java_threads_finish(&threads, error);
}

const struct import_format jcmd_format = {
    .name = "part of a thread dump",
    .recognises = recognises_text,
    .read = read_text,
};

static const char *skip_space(const char *text) {
    return text + strspn(text, " \t\r\n");
}

static bool recognises_json(struct span head) {
    const char *text = skip_space(head.text);
    return *text == '{' && text_after(skip_space(text + 1), JSON_KEY);
}

static int add_thread(struct java_threads *threads, const json_t *thread, struct error *error) {
    const json_t *stack = json_object_get(thread, "stack");
    const char *root = json_string_value(json_array_get(stack, json_array_size(stack) - 1));
    bool is_virtual = json_is_true(json_object_get(thread, "virtual")) ||
                      (root && strstr(root, "java.lang.VirtualThread"));
    CLEANUP(freep) char *name = xstrdup(json_text_of(thread, "name"));
    begin_thread(threads, span_of(name), is_virtual, json_text_of(thread, "state"));
    for (size_t i = 0; i < json_array_size(stack); i++) {
        const char *element = json_string_value(json_array_get(stack, i));
        if (!element || !java_threads_push(threads, element))
            return error_set(error, -EBADMSG, "a thread's stack has an entry that is no method");
    }
    return 0;
}

static int add_threads(struct java_threads *threads, const json_t *dump, struct error *error) {
    const json_t *containers =
        json_object_get(json_object_get(dump, "threadDump"), "threadContainers");
    if (!json_is_array(containers))
        return error_set(error, -EBADMSG, "this thread dump has no list of threadContainers");
    int r = 0;
    for (size_t i = 0; i < json_array_size(containers); i++) {
        const json_t *list = json_object_get(json_array_get(containers, i), "threads");
        for (size_t j = 0; j < json_array_size(list) && r >= 0; j++)
            r = add_thread(threads, json_array_get(list, j), error);
    }
    return r;
}

static int read_json(struct input *input, struct import *import, struct error *error) {
    CLEANUP(java_threads_clear) struct java_threads threads = {.import = import};
    struct span rest;
    int r = input_rest(input, MAX_JSON_BYTES, &rest, error);
    while (r >= 0 && (rest = span_trim(rest)).length > 0) {
        json_error_t fault;
        json_auto_t *dump = json_loadb(rest.text, rest.length, JSON_DISABLE_EOF_CHECK, &fault);
        if (!dump) {
            text_make_printable(fault.text);
            return error_set(error, -EBADMSG, "the JSON is damaged at line %d of a dump: %s",
                             fault.line, fault.text);
        }
        r = add_threads(&threads, dump, error);
        rest = (struct span){rest.text + fault.position, rest.length - (size_t)fault.position};
    }
    return r < 0 ? r : java_threads_finish(&threads, error);
}

const struct import_format jcmd_json_format = {
    .name = "a thread dump in JSON",
    .recognises = recognises_json,
    .read = read_json,
};
