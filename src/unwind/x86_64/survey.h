/* A quick first look at the code that has no unwind data, before any path is followed. */
#pragma once

#include "unwind/gaps.h"

/* Removes the ranges that are only padding, and gives each the rule before it: code can fall
 * through padding, and the table gets shorter. */
void survey_absorb_padding(struct table_builder *builder, struct spans *ranges);

/* The ranges without the large tables that assembly keeps among its code. */
struct spans survey_find_code(const struct image *image, const struct spans *ranges);

/* Marks what the code in the gaps calls, takes the address of, or jumps far back to. */
void survey_mark_references(const struct image *image, struct gaps *gaps);
