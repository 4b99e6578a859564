/* Finds the entries of .eh_frame and .debug_frame. Rows go only where the builder has none yet. */
#pragma once

#include "unwind/table_builder.h"

void cfi_add_eh_frame(struct table_builder *builder);
/* `elf` is the binary or its debug file, or NULL. */
void cfi_add_debug_frame(struct table_builder *builder, Elf *elf);
