/* Tells which of its two neighbouring safepoints an instruction shares a loop with. */
#pragma once

#include "runtime/hotspot/jvm.h"

/* `before` < `address` < `after`. Returns whichever is a poll in the smallest loop around `address`
 * that holds either, or 0 if that loop holds both or none is found. */
uint64_t loop_find_poll(const struct jvm *jvm, uint64_t before, uint64_t address, uint64_t after);
