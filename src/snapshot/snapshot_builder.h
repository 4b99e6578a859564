/* Gathers the named stacks of one snapshot, and makes its JSON. */
#pragma once

#include <jansson.h>

#include "naming/stack_namer.h"
#include "snapshot/source_lines.h"

/* A snapshot's sums have the time waited as their weight, and these bits as their side. */
enum {
    SUM_UNREAD = 1 << 0, /* use only if nothing better comes for the thread */
    SUM_WAITED_LONGER = 1 << 1,
};

struct snapshot_builder;

struct snapshot_builder *snapshot_builder_new(const struct name_sources *sources,
                                              const struct target_config *config);
void snapshot_builder_free(struct snapshot_builder *builder);

void snapshot_builder_add(struct snapshot_builder *builder, const struct sum *sum,
                          const struct stack_header *stack);
/* The frames that could be given a source line. They belong to the builder. */
const source_place_list *snapshot_builder_places(const struct snapshot_builder *builder);
/* Frees the builder. */
json_t *snapshot_builder_finish(struct snapshot_builder *builder);
