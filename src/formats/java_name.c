#include "formats/java_name.h"

#include <ctype.h>

#include "profile/frame.h"
#include "util/text.h"
#include "util/vector.h"

typedef VECTOR(char) text_buffer;

struct method {
    const char *class;
    size_t class_length;
    const char *name;
    size_t name_length;
    bool is_certain; /* no other language writes a name so */
};

static void append(text_buffer *buffer, const char *text, size_t length) {
    VECTOR_RESERVE(buffer, length + 1);
    *(char *)mempcpy(buffer->items + buffer->count, text, length) = '\0';
    buffer->count += length;
}

static size_t identifier_length(const char *text, const char *signs) {
    size_t length = 0;
    for (unsigned char c; (c = (unsigned char)text[length]); length++)
        if (!isalnum(c) && c < 0x80 && c != '_' && c != '$' && !strchr(signs, c))
            break;
    return length;
}

/* Skips a descriptor such as (Ljava/lang/String;I)V, if one is there. */
static const char *skip_descriptor(const char *text) {
    if (*text != '(')
        return text;
    const char *close = text + 1 + identifier_length(text + 1, "/[;");
    if (*close != ')')
        return text;
    const char *result = close + 1 + strspn(close + 1, "[");
    if (*result != 'L')
        return *result && strchr("BCDFIJSVZ", *result) ? result + 1 : text;
    const char *end = result + identifier_length(result, "/");
    return *end == ';' ? end + 1 : text;
}

/* Returns what follows the method, or NULL. */
static const char *parse_method(const char *text, struct method *method) {
    size_t length = identifier_length(text, "/.");
    bool is_descriptor = text[0] == 'L' && text[length] == ';';
    const char *name = text_after(text + length + is_descriptor, "::");
    if (!name || length <= is_descriptor)
        return NULL;
    bool is_special = text_after(name, "<init>") || text_after(name, "<clinit>");
    *method = (struct method){
        .class = text + is_descriptor,
        .class_length = length - is_descriptor,
        .name = name,
        .name_length = is_special ? strcspn(name, ">") + 1 : identifier_length(name, ""),
        .is_certain = is_descriptor || memchr(text, '/', length),
    };
    if (method->name_length > 0 && text_after(name + method->name_length - 1, FRAME_SUFFIX_JIT))
        method->name_length--;
    return method->name_length > 0 ? skip_descriptor(name + method->name_length) : NULL;
}

/* A lambda's class is named after its address, which differs from run to run. */
static size_t without_address(const char *class, size_t length) {
    for (size_t at = 0; at + 1 < length; at++)
        if ((class[at] == '/' || class[at] == '.') && isdigit((unsigned char)class[at + 1]))
            return at;
    return length;
}

static void append_method(text_buffer *frames, const struct method *method, const char *suffix) {
    size_t start = frames->count;
    append(frames, method->class, without_address(method->class, method->class_length));
    for (char *slash = frames->items + start; (slash = strchr(slash, '/'));)
        *slash = '.';
    append(frames, ".", 1);
    append(frames, method->name, method->name_length);
    append(frames, suffix, strlen(suffix));
}

/* Appends the chain that `text` starts with, and returns what follows it; or returns NULL. */
static const char *append_chain(text_buffer *frames, const char *text) {
    struct method method;
    text = parse_method(text, &method);
    if (!text || !(method.is_certain || text_after(text, "->")))
        return NULL;
    append_method(frames, &method, FRAME_SUFFIX_JIT);
    for (const char *next; (next = text_after(text, "->"));) {
        text = parse_method(next, &method);
        if (!text)
            return NULL;
        append(frames, ";", 1);
        append_method(frames, &method, FRAME_SUFFIX_INLINED);
    }
    return text;
}

char *java_name_unfold(const char *symbol) {
    text_buffer frames = {0};
    const char *rest = append_chain(&frames, symbol);
    if (!rest || *rest)
        VECTOR_CLEAR(&frames);
    return frames.items;
}

/* Returns the end of the frame that `text` starts with. */
static const char *append_frame(text_buffer *frames, const char *text, bool *repaired) {
    size_t start = frames->count;
    const char *end = *text == 'L' ? append_chain(frames, text) : NULL;
    if (end && text_after(end, FRAME_SUFFIX_JIT))
        end += strlen(FRAME_SUFFIX_JIT);
    if (end && (!*end || *end == ';')) {
        *repaired = true;
        return end;
    }
    frames->count = start;
    end = strchrnul(text, ';');
    append(frames, text, (size_t)(end - text));
    return end;
}

char *java_name_repair_folded(struct span stack) {
    if (!memmem(stack.text, stack.length, ";::", 3))
        return NULL;
    CLEANUP(freep) char *copy = xstrndup(stack.text, stack.length);
    text_buffer frames = {0};
    bool repaired = false;
    for (const char *at = copy; *(at = append_frame(&frames, at, &repaired)); at++)
        append(&frames, ";", 1);
    if (!repaired)
        VECTOR_CLEAR(&frames);
    return frames.items;
}

char *java_name_of_element(const char *element) {
    size_t length = strcspn(element, "(");
    const char *dot = memrchr(element, '.', length);
    if (!dot || !element[length])
        return NULL;
    /* Slashes end the names of a loader and a module, or else begin a lambda's address. */
    const char *end = dot;
    const char *slash = memrchr(element, '/', (size_t)(end - element));
    if (slash && isdigit((unsigned char)slash[1])) {
        end = slash;
        slash = memrchr(element, '/', (size_t)(end - element));
    }
    const char *class = slash ? slash + 1 : element;
    return xasprintf("%.*s%.*s", (int)(end - class), class, (int)(element + length - dot), dot);
}
