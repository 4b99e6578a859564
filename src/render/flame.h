/* Flame graphs. Write errors are left in the stream. */
#pragma once

#include "profile/selection.h"

/* What the viewer opens on: View in assets/viewer.js. Each text may be NULL. */
struct flame_view {
    const char *zoom;
    const char *search;
    const char *side;
    bool icicle;
};

struct flame_options {
    bool reverse;
    struct flame_view view;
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
