/* Corrects the mistakes that compilers and hand-written assembly are known to make in their CFI. */
#pragma once

#include "unwind/draft.h"

/* Functions whose CFI is of no use get DRAFT_UNKNOWN, which leaves them to the analysis. */
void repairs_apply(struct draft *draft);
