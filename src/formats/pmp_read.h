#pragma once

#include "formats/span.h"

/* Whether any line at the start of a file is a count with text after it, as pt-pmp's are. */
bool pmp_has_group(struct span head);
