#include "daemon/doze.h"

#include "util/clock.h"

/* It starts to look for its processes this long before it resumes, at most. */
#define WAKE_LEAD USEC_PER_SEC
#define POSTPONEMENT (10 * USEC_PER_SEC)

void doze_clear(struct doze *doze) {
    VECTOR_FOREACH (order, &doze->orders)
        order->done(order->data, NULL);
    VECTOR_CLEAR(&doze->orders);
}

void doze_wake(struct doze *doze) {
    if (!doze->asleep)
        return;
    doze->asleep = false;
    doze->waking = true;
    channel_set_watching(doze->channel, true);
    doze->rescan(doze->rescan_data);
}

static void place_orders(struct doze *doze) {
    pid_list pids = roster_pids(doze->roster);
    VECTOR_FOREACH (order, &doze->orders)
        channel_snapshot(doze->channel, &pids, order->flags, order->done, order->data);
    VECTOR_CLEAR(&doze->orders);
    VECTOR_CLEAR(&pids);
}

void doze_finish_waking(struct doze *doze) {
    doze->waking = false;
    place_orders(doze);
}

static void stay_awake(struct doze *doze, uint64_t until) {
    doze->awake_until = until > doze->awake_until ? until : doze->awake_until;
}

uint64_t doze_through_pause(struct doze *doze, uint64_t now, uint64_t resume) {
    if (doze->asleep && resume - now <= WAKE_LEAD) {
        stay_awake(doze, resume);
        doze_wake(doze);
    }
    if (now < doze->awake_until)
        return resume < doze->awake_until ? resume : doze->awake_until;

    doze->asleep = true;
    channel_set_watching(doze->channel, false);
    uint64_t lead = (resume - now) / 4;
    return resume - (lead < WAKE_LEAD ? lead : WAKE_LEAD);
}

void doze_postpone(struct doze *doze) {
    stay_awake(doze, clock_now(CLOCK_MONOTONIC) + POSTPONEMENT);
}

void doze_snapshot(struct doze *doze, struct snapshot_order order) {
    VECTOR_PUSH(&doze->orders, order);
    doze_wake(doze);
    if (!doze->waking)
        place_orders(doze);
}
