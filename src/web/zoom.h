/* Cuts a selection down to what a zoomed flame graph shows. */
#pragma once

#include <stdbool.h>

#include "profile/selection.h"

/* Keeps the stacks that begin with `path`, frames joined by semicolons; if `reversed`, those that
 * end with it, innermost first. As in the viewer, the path counts as far as it exists. */
void selection_zoom(struct selection *selection, const char *path, bool reversed);
