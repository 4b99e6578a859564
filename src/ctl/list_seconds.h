/* Prints `list --exact`. A week has 600,000 rows, so neither form is built in memory first. */
#pragma once

#include "source/listing.h"

void list_seconds_print(const struct listing *listing, bool utc);
/* As `list --json`, with `seconds` in each target. */
void list_seconds_print_json(const struct listing *listings, size_t count);
