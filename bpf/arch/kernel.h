/* The table of architectures, for the kernel programs: a processor's page tables, its system calls
 * and the frames that its scheduler leaves. */
#pragma once

#if defined(__TARGET_ARCH_x86_64)
#include "bpf/arch/x86_64/calls.h"
#include "bpf/arch/x86_64/page_entries.h"
#include "bpf/arch/x86_64/scheduler_frames.h"
#else
#error "stackd has no kernel programs for this processor"
#endif
