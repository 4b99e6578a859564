/* Has Graphviz lay out a graph. */
#pragma once

#include "util/error.h"

/* Runs dot, from PATH, on the text in `graph_fd`. `format` is as for its -T option. */
int graphviz_render(int graph_fd, const char *format, int output_fd, struct error *error);
