/* Gathers the named stacks of one snapshot. */
#pragma once

#include "naming/stack_namer.h"
#include "snapshot/source_lines.h"

struct snapshot_builder;

struct snapshot_builder *snapshot_builder_new(const struct name_sources *sources,
                                              const struct target_config *config);
void snapshot_builder_free(struct snapshot_builder *builder);

void snapshot_builder_add(struct snapshot_builder *builder, const struct thread_report *report,
                          const struct stack_header *stack);
/* The frames that could be given a source line. They belong to the builder. */
const source_place_list *snapshot_builder_places(const struct snapshot_builder *builder);
/* Frees the builder. */
struct snapshot *snapshot_builder_finish(struct snapshot_builder *builder);
