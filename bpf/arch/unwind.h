/* The table of architectures, for unwinding: a processor's registers, its rules and its step. The
 * kernel programs, the workers and the tests all use these. */
#pragma once

#if defined(__x86_64__) || defined(__TARGET_ARCH_x86_64)
#include "bpf/arch/x86_64/registers.h"
#include "bpf/arch/x86_64/stub_reader.h"
#else
#error "stackd has no unwinder for this processor"
#endif
