/* Tells where stacks are truncated and why, from the `truncations` of a window's metadata. */
#pragma once

#include <jansson.h>

#include "profile/selection.h"
#include "source/query.h"

/* As lines of `stackctl status`. */
void truncations_print(const json_t *truncations);
/* The other two write notes. */
void truncations_note(const json_t *truncations);
void truncations_note_selected(const struct selection *selection, const struct query *query);
