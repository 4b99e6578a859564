#include "trigger/alarm.h"

#include "util/json_value.h"

/* Readings come a little early or late, which must not add a whole period to the wait. */
#define JITTER (ALARM_PERIOD / 4)

static bool is_met(const struct alarm *alarm, const struct condition *when, double value) {
    if (when->comparison == COMPARE_NEW_HIGH)
        return value > alarm->peak * (1 + when->limit / 100);
    return when->comparison == COMPARE_ABOVE ? value > when->limit : value < when->limit;
}

bool alarm_feed(struct alarm *alarm, const struct trigger_config *config, uint64_t now,
                struct alarm_reading reading) {
    alarm->history[alarm->count++ % ALARM_HISTORY] = reading;
    /* With no process there is no peak, and a server that is restarted sets its own. */
    if (alarm->peak == 0 || reading.value == 0)
        alarm->peak = reading.value;

    bool held = alarm->holds;
    alarm->holds = is_met(alarm, &config->when, reading.value);
    if (alarm->holds && !held)
        alarm->holds_since = now;
    uint64_t length = now - alarm->holds_since;
    return alarm->holds && (config->hold == 0 || (held && length + JITTER >= config->hold));
}

void alarm_on_fired(struct alarm *alarm) {
    alarm->holds = false;
    alarm->peak = alarm_last(alarm)->value;
}

const struct alarm_reading *alarm_last(const struct alarm *alarm) {
    return alarm->count > 0 ? &alarm->history[(alarm->count - 1) % ALARM_HISTORY] : NULL;
}

json_t *alarm_describe_history(const struct alarm *alarm) {
    json_t *list = json_array();
    uint64_t first = alarm->count > ALARM_HISTORY ? alarm->count - ALARM_HISTORY : 0;
    for (uint64_t i = first; i < alarm->count; i++) {
        const struct alarm_reading *reading = &alarm->history[i % ALARM_HISTORY];
        json_array_append_new(list, json_pack("{so so}", "time", json_time(reading->time), "value",
                                              json_weight(reading->value)));
    }
    return list;
}
