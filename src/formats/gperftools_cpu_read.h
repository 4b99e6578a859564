/* gperftools' CPU profile: machine words, then a copy of the process's list of mappings.
 *
 *     0 3 0 PERIOD 0          the header; the period is in microseconds
 *     COUNT DEPTH ADDRESS...  each stack, innermost first
 *     0 1 0                   the end */
#pragma once

#include "formats/address_stacks.h"

/* Reads the rest of `input`, with the names that `stacks` already has. */
int gperftools_cpu_read_into(struct address_stacks *stacks, struct input *input,
                             struct import *import, struct error *error);
