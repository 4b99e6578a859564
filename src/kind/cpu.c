/* On-CPU time. Samples can fall into step with a thread, or be skipped, so each window part is
 * checked against the scheduler's own account. */
#include <math.h>
#include <string.h>

#include "kind/kind.h"
#include "profile/frame.h"
#include "util/clock.h"

/* Chance alone goes this many standard deviations astray once in 15,000 parts, at worst. */
#define CHANCE_DEVIATIONS 4
/* The scheduler adds to a running thread's account only at its own ticks. */
#define ACCOUNT_LAG (0.01 * NSEC_PER_SEC)

static void add_lost(struct profile *profile, double weight) {
    uint32_t frame = profile_frame(profile, FRAME_LOST, strlen(FRAME_LOST));
    profile_add(profile, &frame, 1, weight);
}

static void finish_part(struct window_part *part, struct target_slot *slot) {
    double ran = (double)__atomic_exchange_n(&slot->cpu_time, 0, __ATOMIC_SEQ_CST);
    double sampled = (double)__atomic_exchange_n(&slot->cpu_sampled, 0, __ATOMIC_SEQ_CST);
    uint64_t period = __atomic_exchange_n(&slot->greatest_cpu_period, 0, __ATOMIC_SEQ_CST);
    period = period > slot->cpu_period ? period : slot->cpu_period;

    /* Those two were read a moment after the edge, and so cover the same span but not quite the
     * part's. Their difference holds for the part. */
    struct profile *profile = part->profiles[PROFILE_CPU];
    double total = profile_total(profile);
    double missed = ran - sampled;
    double chance = CHANCE_DEVIATIONS * sqrt(fmax(ran, sampled) * (double)period) + ACCOUNT_LAG;
    if (missed > chance)
        add_lost(profile, missed);
    else if (-missed > chance && total + missed > 0)
        profile_scale(profile, (total + missed) / total);
    part->figures[PROFILE_CPU] =
        (struct kind_figures){.sum = (uint64_t)fmax(total + missed, 0), .greatest = period};
}

static uint64_t file_unit(unsigned frequency) {
    return NSEC_PER_SEC / frequency;
}

static void describe(json_t *details, const struct window_facts *facts) {
    const struct kind_figures *figures = &facts->part->figures[PROFILE_CPU];
    json_object_set_new(details, "cpu_time_us",
                        json_integer((json_int_t)(figures->sum / NSEC_PER_USEC)));
    if (figures->greatest > file_unit(facts->frequency))
        json_object_set_new(details, "longest_sample_us",
                            json_integer((json_int_t)(figures->greatest / NSEC_PER_USEC)));
}

const struct kind cpu_kind = {
    .feature = FEATURE_TICKS,
    .finish_part = finish_part,
    .file_unit = file_unit,
    .describe = describe,
};
