/* Folded stacks have no signature, and logs, tables and settings have lines that end in numbers
 * too. This tells them apart. */
#pragma once

#include "formats/span.h"

/* Whether the start of a file looks like stacks. */
bool folded_guess(struct span head);
