/* Tells a task that wakes a thread from an interrupt that happens to do so on that task's time. */
#pragma once

#include "bpf/abi/shared.h"
#include "naming/kernel_names.h"

/* Cuts an interrupt's stack where the interrupt began, and marks it. A stack whose kernel frames
 * cannot tell is left with no words. */
void waker_settle_context(struct stack_header *stack, struct kernel_names *names);
