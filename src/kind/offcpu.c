/* Off-CPU time. open_waits.c has the waits that an edge finds open. */
#include "kind/kind.h"
#include "profile/frame.h"
#include "util/clock.h"

static void finish_part(struct window_part *part, struct target_slot *slot) {
    part->figures[PROFILE_OFFCPU].greatest =
        __atomic_exchange_n(&slot->greatest_quantum, slot->quantum, __ATOMIC_SEQ_CST);
}

static uint64_t file_unit(unsigned frequency UNUSED) {
    return NSEC_PER_USEC;
}

static void describe(json_t *details, const struct window_facts *facts) {
    uint64_t resolution = facts->part->figures[PROFILE_OFFCPU].greatest / NSEC_PER_USEC;
    json_object_set_new(details, "offcpu_resolution_us", json_integer((json_int_t)resolution));
}

const struct kind offcpu_kind = {
    .feature = FEATURE_WAITS,
    .last_frames =
        {
            [CHARGE_VARIANT(CHARGE_SLEEP)] = FRAME_SLEEP,
            [CHARGE_VARIANT(CHARGE_UNINTERRUPTIBLE)] = FRAME_UNINTERRUPTIBLE,
            [CHARGE_VARIANT(CHARGE_STOPPED)] = FRAME_STOPPED,
            [CHARGE_VARIANT(CHARGE_RUNQUEUE)] = FRAME_RUNQUEUE,
        },
    .finish_part = finish_part,
    .file_unit = file_unit,
    .describe = describe,
};
