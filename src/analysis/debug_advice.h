/* Which debug packages would name the nameless frames in a table. */
#pragma once

#include "analysis/top.h"

/* One sentence about the first `count` rows, which the caller frees; or NULL if debug symbols would
 * add little to them. May run dpkg-query. */
char *debug_advice(const struct top *top, size_t count, const struct selection *selection);
