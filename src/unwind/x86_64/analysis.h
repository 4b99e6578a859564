/* Derives rules for code without unwind data from what its instructions do to the stack. */
#pragma once

#include "unwind/draft.h"

/* Gives a row to all code that has none. Where the instructions prove nothing, the row is that of
 * draft->fallbacks, or DRAFT_UNKNOWN if the code keeps a frame pointer, or else DRAFT_STOP.
 * `debug` may be NULL; its symbols help. */
void analysis_fill_gaps(struct draft *draft, Elf *debug);
