/* Flame graphs. Write errors are left in the stream. */
#pragma once

#include "profile/selection.h"

struct flame_options {
    bool reverse;
    /* NULL for what the selection says. */
    const char *title;
    const char *count_name;
};

/* A drawing, which turns into the viewer where scripts run. */
void flame_write_svg(FILE *stream, const struct selection *selection,
                     const struct flame_options *options);
/* A page that needs no other file. */
void flame_write_html(FILE *stream, const struct selection *selection,
                      const struct flame_options *options);
/* What the viewer shows: FlameData in assets/tree.js. */
void flame_write_json(FILE *stream, const struct selection *selection,
                      const struct flame_options *options);
