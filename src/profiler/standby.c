#include "profiler/standby.h"

#include "util/clock.h"

/* A target starts to look for its processes this long before it resumes, at most. */
#define WAKE_LEAD USEC_PER_SEC
#define POSTPONEMENT (10 * USEC_PER_SEC)

void standby_clear(struct standby *standby) {
    VECTOR_FOREACH (order, &standby->orders)
        order->done(order->data, NULL);
    VECTOR_CLEAR(&standby->orders);
}

void standby_wake(struct standby *standby) {
    if (!standby->asleep)
        return;
    standby->asleep = false;
    standby->waking = true;
    target_sampler_set_watching(standby->sampling, true);
    standby->rescan(standby->rescan_data);
}

static void place_orders(struct standby *standby) {
    pid_list pids = roster_pids(standby->roster);
    VECTOR_FOREACH (order, &standby->orders)
        target_sampler_snapshot(standby->sampling, &pids, order->flags, order->done, order->data);
    VECTOR_CLEAR(&standby->orders);
    VECTOR_CLEAR(&pids);
}

void standby_finish_waking(struct standby *standby) {
    standby->waking = false;
    place_orders(standby);
}

static void stay_awake(struct standby *standby, uint64_t until) {
    standby->awake_until = until > standby->awake_until ? until : standby->awake_until;
}

uint64_t standby_through_pause(struct standby *standby, uint64_t now, uint64_t resume) {
    if (standby->asleep && resume - now <= WAKE_LEAD) {
        stay_awake(standby, resume);
        standby_wake(standby);
    }
    if (now < standby->awake_until)
        return resume < standby->awake_until ? resume : standby->awake_until;

    standby->asleep = true;
    target_sampler_set_watching(standby->sampling, false);
    uint64_t lead = (resume - now) / 4;
    return resume - (lead < WAKE_LEAD ? lead : WAKE_LEAD);
}

void standby_postpone(struct standby *standby) {
    stay_awake(standby, clock_now(CLOCK_MONOTONIC) + POSTPONEMENT);
}

void standby_snapshot(struct standby *standby, struct snapshot_order order) {
    VECTOR_PUSH(&standby->orders, order);
    standby_wake(standby);
    if (!standby->waking)
        place_orders(standby);
}
