/* Works out from a JVM's tables what the kernel needs in order to walk its stacks. */
#pragma once

#include "bpf/runtime/hotspot/layout.h"
#include "runtime/hotspot/jvm.h"
#include "util/error.h"

/* Fails with -EAGAIN while the JVM is still starting, and otherwise says what is amiss. */
int hotspot_layout_read(struct jvm *jvm, struct hotspot_layout *layout, struct error *error);
