/* The colours of frames, for every drawing and for the viewer. */
#pragma once

#include <stdbool.h>

enum frame_style {
    STYLE_USER,
    STYLE_INLINED,
    STYLE_JIT,
    STYLE_KERNEL,
    STYLE_STATE,  /* [sleep] and the other last frames of an off-CPU stack */
    STYLE_MARKER, /* no code: [truncated], [lost], the root */
    STYLE_WAKER,  /* after the "--" of a line of wakers */
    STYLE_WAKER_KERNEL,
    STYLE_COUNT,
};

enum theme {
    THEME_LIGHT,
    THEME_DARK,
    THEME_COUNT,
};

enum {
    SHADE_COUNT = 8,
    CHANGE_STEP_COUNT = 21,
};

/* Evenly spaced along the steps of palette_change. */
#define CHANGE_LABELS "gone,halved,unchanged,doubled,new"

struct color {
    char text[sizeof("#rrggbb")];
};

enum frame_style frame_style(const char *name);
/* The style of that frame as part of a waker. */
enum frame_style waker_style(const char *name);
/* Tells neighbours apart, and is the same for a name in every graph. */
unsigned frame_shade(const char *name);

/* For a legend; empty for a style that needs no entry. */
const char *palette_label(enum frame_style style, bool waiting);
struct color palette_color(enum frame_style style, bool waiting, unsigned shade, enum theme theme);
/* Blue for a `change` of -1, grey for 0, red for 1. */
struct color palette_change(double change, enum theme theme);
