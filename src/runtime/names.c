#include "runtime/names.h"

#include <xxhash.h>

struct runtime_frame runtime_frame_from(const __u64 words[2]) {
    return (struct runtime_frame){.address = FRAME_RUNTIME_ADDRESS(words[0]),
                                  .detail = words[1],
                                  .runtime = FRAME_RUNTIME_ID(words[0]),
                                  .kind = FRAME_RUNTIME_KIND(words[0])};
}

/* A cut falls between characters. */
static void append(struct runtime_names *names, const char *name) {
    size_t length = strnlen(name, RUNTIME_MAX_NAME);
    while (length > 1 && (name[length] & 0xc0) == 0x80)
        length--;
    VECTOR_RESERVE(&names->text, length + 1);
    memcpy(names->text.items + names->text.count, name, length);
    names->text.count += length;
    names->text.items[names->text.count++] = '\0';
}

void runtime_names_give(struct runtime_names *names, struct runtime_frame *frame,
                        const char *const *list, size_t count) {
    if (names->is_full)
        return;
    if (names->text.count == 0)
        append(names, "");
    size_t start = names->text.count;
    for (size_t i = 0; i < count && i < RUNTIME_MAX_NAMES_PER_FRAME && *list[i]; i++)
        append(names, list[i]);
    append(names, "");

    uint64_t hash = XXH3_64bits(names->text.items + start, names->text.count - start);
    uintptr_t known = (uintptr_t)table_get(&names->places, hash);
    names->is_full = !known && names->text.count > (names->room ?: RUNTIME_MAX_NAMES_BYTES);
    if (known || names->is_full)
        names->text.count = start;
    else
        table_put(&names->places, hash, (void *)start);
    frame->names_at = (uint32_t)(known || names->is_full ? known : start);
}

void runtime_names_clear(struct runtime_names *names) {
    VECTOR_CLEAR(&names->text);
    table_clear(&names->places, NULL);
    names->is_full = false;
}

size_t runtime_names_check(const char *text, size_t size) {
    size_t whole = 0;
    for (size_t at = 0, count = 0; at < size;) {
        size_t length = strnlen(text + at, size - at);
        count = length > 0 ? count + 1 : 0;
        if (length == size - at || length > RUNTIME_MAX_NAME || count > RUNTIME_MAX_NAMES_PER_FRAME)
            break;
        at += length + 1;
        if (length == 0)
            whole = at;
    }
    return whole;
}
