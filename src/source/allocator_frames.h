/* An allocator that is linked into its program leaves its own frames in its heap dumps. */
#pragma once

#include "source/dataset.h"

/* Cuts them off, by their names, so that each stack ends in the code that asked for memory. */
void dataset_drop_allocator_frames(struct dataset *dataset);
