#include "ctl/grid.h"

#include <stdarg.h>

#include "util/text.h"

void grid_add(struct grid *grid, const char *format, ...) {
    char *cell;
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&cell, format, arguments) < 0)
        cell = xstrdup("");
    va_end(arguments);
    text_make_printable(cell);
    VECTOR_PUSH(&grid->cells, cell);
}

void grid_add_titles(struct grid *grid, const char *titles) {
    for (const char *title = titles; title;) {
        int length = (int)strcspn(title, "|");
        grid_add(grid, "%.*s", length, title);
        title = title[length] ? title + length + 1 : NULL;
    }
}

static int character_count(const char *text) {
    int count = 0;
    for (; *text; text++)
        count += (*text & 0xc0) != 0x80;
    return count;
}

void grid_print(const struct grid *grid, FILE *stream) {
    size_t columns = strlen(grid->alignment);
    CLEANUP(freep) int *widths = xcalloc(columns, sizeof(*widths));
    for (size_t i = 0; i < grid->cells.count; i++)
        if (character_count(grid->cells.items[i]) > widths[i % columns])
            widths[i % columns] = character_count(grid->cells.items[i]);

    /* Spaces wait for the next text, so that no line ends in any. */
    int spaces = 0;
    for (size_t i = 0; i < grid->cells.count; i++) {
        const char *cell = grid->cells.items[i];
        int padding = widths[i % columns] - character_count(cell);
        bool right = grid->alignment[i % columns] == 'r';
        spaces += right ? padding : 0;
        if (*cell) {
            fprintf(stream, "%*s%s", spaces, "", cell);
            spaces = 0;
        }
        spaces += 2 + (right ? 0 : padding);
        if ((i + 1) % columns == 0) {
            fputc('\n', stream);
            spaces = 0;
        }
    }
}

void grid_clear(struct grid *grid) {
    VECTOR_FOREACH (cell, &grid->cells)
        free(*cell);
    VECTOR_CLEAR(&grid->cells);
}
