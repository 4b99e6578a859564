/* Which function each address of a binary belongs to, from all sources but DWARF. */
#pragma once

#include "symbols/names.h"
#include "symbols/object.h"
#include "symbols/steps.h"
#include "unwind/compile.h"

/* A step's value is an offset into the names or, with this bit, the start of a function that only
 * the unwind data knows. All addresses count from the object's code_base. */
#define FUNCTION_UNNAMED (UINT32_C(1) << 31)

/* Fills in the empty `steps`. With `names` NULL, reads no symbols and uses only `unwind`. */
void functions_read(const struct object *object, const struct unwind_table *unwind,
                    struct names *names, step_vector *steps);
