/* Frames that want names, and the names that one drain gives them.
 *
 * The names lie in one text, as lists: a function, then those inlined into it, outermost first.
 * Each ends in a NUL, and an empty one ends the list. The text starts with an empty list. */
#pragma once

#include <stdbool.h>
#include <string.h>

#include "bpf/abi/runtime.h"
#include "util/table.h"
#include "util/vector.h"

#define RUNTIME_MAX_NAME 1024 /* bytes; a longer one is cut */
#define RUNTIME_MAX_NAMES_PER_FRAME 64
#define RUNTIME_MAX_NAMES_BYTES (8 << 20)

/* In place of a runtime: the "frame" is a thread. Its address is the TID, and its detail the TID in
 * the process's own namespace, or 0 if that is not known. */
#define RUNTIME_THREAD RUNTIME_IDS

struct runtime_frame {
    uint64_t address;
    uint64_t detail;
    uint16_t runtime; /* enum runtime_id */
    uint16_t kind;
    uint32_t names_at; /* its list's place in the text */
};

/* A zeroed one is empty. */
struct runtime_names {
    VECTOR(char) text;
    struct table places; /* by the hash of a list */
    size_t room;         /* for the text; 0 for the most that any may take */
    bool is_full;        /* no frame gets a name any more */
};

struct runtime_frame runtime_frame_from(const __u64 words[2]);

void runtime_names_give(struct runtime_names *names, struct runtime_frame *frame,
                        const char *const *list, size_t count);
void runtime_names_clear(struct runtime_names *names);

/* How much of an untrusted text is whole lists that keep to the limits. */
size_t runtime_names_check(const char *text, size_t size);

/* The next name of a list, or NULL. */
static inline const char *runtime_name_after(const char *name) {
    name += strlen(name) + 1;
    return *name ? name : NULL;
}
