/* Reads one side of a query, the profile or its baseline, into a dataset. */
#pragma once

#include "source/dataset.h"
#include "source/query.h"

/* Reads, names and filters. `type` may be NULL. On success the dataset has stacks, unless
 * `may_be_empty` and the input has none, or the filters took them all; then it may have no profile.
 * Of `selection`, adds to the window paths and the placements.
 */
int load_input(const struct query *query, const struct query_input *input,
               const struct profile_type *type, bool may_be_empty, struct dataset *dataset,
               struct selection *selection, struct error *error);

/* What to call the sources in a title or an error: "mysql", "a.folded and 2 more". The caller
 * frees it. */
char *load_input_name(const struct query_input *input);
