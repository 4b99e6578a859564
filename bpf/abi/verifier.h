/* What keeps the verifier content, in a form that tests can also compile for user space. */
#pragma once

/* In the kernel such a function is global, so that the verifier goes through it once and not on
 * every path that calls it. It then wants every pointer argument checked. */
#ifdef __bpf__
#define VERIFIED_ONCE __attribute__((noinline))
#else
#define VERIFIED_ONCE static inline
#endif

/* Makes the compiler forget what it knows of a variable, since the verifier may not know it. */
#define OPAQUE(variable) __asm__ volatile("" : "+r"(variable))

/* The verifier must see the very register that is used as an index being checked. */
#define BOUNDED(index, limit)                                                                      \
    ({                                                                                             \
        OPAQUE(index);                                                                             \
        (index) < (limit);                                                                         \
    })

/* What a bpf_loop callback returns, provably 0 or 1 whatever the compiler makes of `condition`. */
#define LOOP_WHILE(condition)                                                                      \
    ({                                                                                             \
        long stop_ = !(condition);                                                                 \
        OPAQUE(stop_);                                                                             \
        stop_ & 1;                                                                                 \
    })
