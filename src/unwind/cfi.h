/* Finds the entries of .eh_frame and .debug_frame. Rows go only where the draft has none yet. */
#pragma once

#include "unwind/draft.h"

void cfi_add_eh_frame(struct draft *draft);
/* `elf` is the binary or its debug file, or NULL. */
void cfi_add_debug_frame(struct draft *draft, Elf *elf);
