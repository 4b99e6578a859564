/* For functions that tests also run in user space. In the kernel they are global, so that the
 * verifier goes through each once and not on every path that calls it. */
#pragma once

#ifdef __bpf__
#define VERIFIED_ONCE __noinline
#else
#define VERIFIED_ONCE static inline
#endif
