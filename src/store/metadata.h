/* A window's .json file. */
#pragma once

#include "store/name.h"
#include "store/window.h"

/* The text, without a last newline, for a window whose profiles are stored under `stem`. */
char *metadata_format(const struct window *window, struct window_stem stem, bool compressed);

struct window_weights {
    uint64_t total;
    uint64_t truncated;
    uint64_t lost;
};

/* As the metadata gives them; zeros for a kind that the window lacks. */
struct window_weights window_weigh(const struct window *window, enum profile_kind kind);

/* Whether the file `name` is JSON that says it was written for `target`. */
bool metadata_names_target(int folder_fd, const char *name, const char *target);
/* Follows no link. Fails with -EBADMSG if the file is not JSON. */
int metadata_load(int folder_fd, const char *name, json_t **metadata);
