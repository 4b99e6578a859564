/* A table for a terminal, with columns as wide as their widest cell. */
#pragma once

#include "util/vector.h"

struct grid {
    const char *alignment; /* 'l' or 'r' for each column */
    VECTOR(char *) cells;
};

/* Cells fill row after row. Control bytes are shown as '?'. */
void grid_add(struct grid *grid, const char *format, ...) PRINTF(2, 3);
/* Adds the cells of `titles`, which '|' divides. */
void grid_add_titles(struct grid *grid, const char *titles);
void grid_print(const struct grid *grid, FILE *stream);
void grid_clear(struct grid *grid);
