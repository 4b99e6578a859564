/* Tells the kernel's walker which ranges of a process are a runtime's, and how to step in them. */
#pragma once

#include "kernel/programs.h"
#include "runtime/runtime.h"

/* What the kernel has been told of one process. */
struct published_claims {
    uint64_t image;
    uint64_t hashes[RUNTIME_IDS]; /* of each runtime's claims and layout; 0 for none */
    struct runtime_claims claims;
};

/* Brings the kernel up to date. A runtime that claims nothing keeps what it claimed before, since
 * its worker may only have been replaced. */
int claims_publish(struct published_claims *published, const struct programs *programs,
                   const struct runtime_findings findings[RUNTIME_IDS]);
void claims_withdraw(const struct published_claims *published, const struct programs *programs);
