/* Gathers the named stacks of one snapshot, and makes its JSON. */
#pragma once

#include <jansson.h>

#include "sampler/source_lines.h"
#include "sampler/stack_namer.h"

/* A snapshot's sums have the time waited as their weight, and these bits as their side. */
enum {
    SUM_UNREAD = 1 << 0, /* use only if nothing better comes for the thread */
    SUM_WAITED_LONGER = 1 << 1,
};

struct snapshot_draft;

struct snapshot_draft *snapshot_draft_new(const struct name_sources *sources,
                                          const struct target_config *config);
void snapshot_draft_free(struct snapshot_draft *draft);

void snapshot_draft_add(struct snapshot_draft *draft, const struct sum *sum,
                        const struct stack_header *stack);
/* The frames that could be given a source line. They belong to the draft. */
const source_place_list *snapshot_draft_places(const struct snapshot_draft *draft);
/* Frees the draft. */
json_t *snapshot_draft_finish(struct snapshot_draft *draft);
