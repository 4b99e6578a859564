/* Folded stacks have no signature, and logs, tables and settings have lines that end in numbers
 * too. This tells them apart. */
#pragma once

#include "formats/span.h"

enum folded_guess {
    GUESS_STACKS,
    GUESS_BARE_NAMES, /* stacks of one frame, or a table: nothing tells which */
    GUESS_COUNTERS,
    GUESS_LOG,
    GUESS_OTHER_TEXT,
};

/* What the start of a file looks like. */
enum folded_guess folded_guess(struct span head);
