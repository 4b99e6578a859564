/* Named places where a test build can be made to fail, stall or crash. */
#pragma once

#ifdef ENABLE_FAILPOINTS
/* Returns 0, or the negative errno that STACKD_FAILPOINTS asks for. That variable is a list such as
 * "store-write=ENOSPC,worker-start=sleep:500@0.1,store-rename=abort", where @ gives a probability
 * and a sleep is in milliseconds. */
int failpoint(const char *name);
#else
static inline int failpoint(const char *name) {
    (void)name;
    return 0;
}
#endif
