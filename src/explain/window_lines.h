/* A window's lines by the second. One that has no seconds is read as if it had been even. */
#pragma once

#include "source/window_seconds.h"

struct window_lines {
    const struct window_info *window;
    struct window_seconds seconds; /* zero if it is taken whole */
    struct second_span span;
};

/* Fails as window_seconds_open does, and can be read all the same. */
int window_lines_open(struct window_lines *lines, const struct window_info *window,
                      struct error *error);
void window_lines_clear(struct window_lines *lines);

/* The share of one of its seconds that the window covers. */
double window_lines_coverage(const struct window_lines *lines, uint32_t second);
/* The seconds of a thread's time that one unit of the kind's runs stands for. */
double window_lines_unit(const struct window_lines *lines, enum profile_kind kind);
int window_lines_each(struct window_lines *lines, enum profile_kind kind, seconds_line_fn visit,
                      void *data, struct error *error);
