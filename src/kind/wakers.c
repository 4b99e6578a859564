/* Blocked time by waiter and waker. */
#include "kind/kind.h"
#include "util/clock.h"

static uint64_t file_unit(unsigned frequency UNUSED) {
    return NSEC_PER_USEC;
}

const struct kind wakers_kind = {
    .feature = FEATURE_WAITS,
    .file_unit = file_unit,
};
