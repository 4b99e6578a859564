#include "source/thread_name.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

#include "util/alloc.h"

#define DIGITS "0123456789"

size_t thread_name_length(const char *frame) {
    const char *slash = strrchr(frame, '/');
    bool has_id = slash && slash > frame && slash[1] && !slash[1 + strspn(slash + 1, DIGITS)];
    return has_id ? (size_t)(slash - frame) : strlen(frame);
}

/* Not the digits of log4j, nor of "C2 Compiler" and "G1 Conc", which tell pools apart. */
static bool is_counter(const char *name, size_t start, size_t end) {
    bool after_letter = start > 0 && isalpha((unsigned char)name[start - 1]);
    bool after_word = after_letter && start > 1 && isalpha((unsigned char)name[start - 2]);
    return !after_letter || !name[end] || (after_word && !isalpha((unsigned char)name[end]));
}

char *thread_name_group(const char *frame) {
    CLEANUP(freep) char *name = xstrndup(frame, thread_name_length(frame));
    char *group = xstrdup(name);
    size_t length = 0;
    for (size_t at = 0; name[at];) {
        size_t digits = strspn(name + at, DIGITS);
        size_t step = digits ? digits : 1;
        if (digits && is_counter(name, at, at + digits)) {
            group[length++] = '*';
        } else {
            memcpy(group + length, name + at, step);
            length += step;
        }
        at += step;
    }
    group[length] = '\0';
    return group;
}
