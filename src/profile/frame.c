#include "profile/frame.h"

#include <ctype.h>

#include "util/text.h"

/* flamegraph.pl would take such a number for the count of a differential line. */
static void join_trailing_number(char *name, size_t length) {
    size_t start = length;
    while (start > 0 && (isdigit((unsigned char)name[start - 1]) || name[start - 1] == '.'))
        start--;
    if (start > 0 && start < length && isdigit((unsigned char)name[start]) &&
        name[start - 1] == ' ')
        name[start - 1] = '_';
}

void frame_name_sanitize(char *name, size_t length) {
    text_make_bytes_printable(name, length);
    for (size_t i = 0; i < length; i++)
        if (name[i] == ';')
            name[i] = ':';
    join_trailing_number(name, length);
}
