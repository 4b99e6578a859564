/* Source lines and inlined calls for single addresses. Reads only the units that are asked about.
 */
#pragma once

#include "symbols/object.h"
#include "symbols/source_frame.h"

struct source;

/* Opens the object's DWARF, if it has any. `object` must outlive the result. */
struct source *source_new(struct object *object);
void source_free(struct source *source);
DEFINE_CLEANUP(struct source, source_free)

/* Fills in the function at an ELF address and those inlined into it, outermost first. Returns their
 * number, 0 if DWARF does not cover the address. The strings last as long as `source`. */
size_t source_frames(struct source *source, uint64_t address,
                     struct source_frame frames[SOURCE_MAX_FRAMES]);
