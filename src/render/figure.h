/* A flame graph with its captions, ready to be written in any format. */
#pragma once

#include "render/flame.h"
#include "render/flame_tree.h"

struct figure {
    struct flame_tree tree;
    struct flame_view view;
    bool reversed;
    bool differential;
    char *title;
    char *subtitle;
    struct unit unit;
    char *count_name;
};

void figure_init(struct figure *figure, const struct selection *selection,
                 const struct flame_options *options, size_t node_limit);
void figure_clear(struct figure *figure);

/* FlameData in assets/tree.js. It has no character that means anything in markup. */
void figure_write_json(FILE *stream, const struct figure *figure);
/* The elements of the SVG drawing. */
void figure_draw(FILE *stream, const struct figure *figure);
unsigned figure_height(const struct figure *figure);

enum {
    FIGURE_WIDTH = 1200
};
