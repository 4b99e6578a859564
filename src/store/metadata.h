/* A window's .json file. */
#pragma once

#include "store/name.h"
#include "store/window.h"

/* The text, without a last newline, for a window whose profiles are stored under `stem`. */
char *metadata_format(const struct window *window, struct window_stem stem, bool compressed);
