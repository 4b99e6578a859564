/* Words and figures that flame graphs and call graphs share. */
#pragma once

#include "render/stacks.h"

struct caption {
    char text[160];
};

/* A printable copy of `text`, or of `fallback` if that is NULL. */
char *caption_printable(const char *text, const char *fallback);
/* What was selected, and what it is compared with. The caller frees it. */
char *caption_selection(const struct selection *selection);

/* "1.25 s, 12.50%" or "3 samples, 12.50%". `count_name` may be NULL. */
struct caption caption_weight(struct unit unit, const char *count_name, double weight,
                              double total);
/* "+1.25 s, +50.00%", with "new" or "gone" for the percentage where that applies. */
struct caption caption_change(struct unit unit, const char *count_name, struct weights weights);
