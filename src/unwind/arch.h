/* The table of architectures, for compiling unwind tables. Each brings these same headers. */
#pragma once

#if defined(__x86_64__)
#include "unwind/x86_64/analysis.h"
#include "unwind/x86_64/cfi_rule.h"
#include "unwind/x86_64/go_rules.h"
#include "unwind/x86_64/instruction.h"
#include "unwind/x86_64/repairs.h"
#include "unwind/x86_64/stubs.h"
#else
#error "stackd cannot compile unwind tables for this processor"
#endif
