#include "kind/wakers.h"

#include "kind/kind.h"
#include "profile/frame.h"
#include "util/clock.h"

void wakers_add(struct stack_namer *namer, const struct raw_sums *raw, const struct sum *sum,
                uint64_t weight) {
    static const char *const no_wakers[] = {[WAKER_UNKNOWN] = FRAME_UNKNOWN,
                                            [WAKER_LOST] = FRAME_LOST,
                                            [WAKER_STILL_WAITING] = FRAME_STILL_WAITING};
    struct raw_wake_up wake_up = {.waiter = raw_sums_stack(raw, sum->stack_at),
                                  .state = offcpu_kind.last_frames[CHARGE_VARIANT(sum->charge)]};
    if (sum->waker < WAKER_FIRST_STACK)
        wake_up.no_waker = no_wakers[sum->waker];
    else
        wake_up.waker = raw_sums_stack(raw, sum->waker_at);
    stack_namer_add_wake_up(namer, &wake_up, weight);
    stack_namer_date(namer, raw, sum, weight);
}

static uint64_t file_unit(unsigned frequency UNUSED) {
    return NSEC_PER_USEC;
}

const struct kind wakers_kind = {
    .feature = FEATURE_WAKERS,
    .file_unit = file_unit,
};
