#include "trigger/triggers.h"

#include "config/value.h"
#include "store/incidents.h"
#include "trigger/alarm.h"
#include "trigger/capture.h"
#include "trigger/probe.h"
#include "util/json_value.h"
#include "util/log.h"
#include "util/text.h"
#include "util/timer.h"

struct trigger {
    struct triggers *all;
    const struct trigger_config *config;
    struct probe *probe; /* NULL if it fires by hand only */
    struct alarm alarm;
    struct error failure;    /* why it has no readings, or "" */
    struct capture *capture; /* the set's */
    uint64_t quiet_until;    /* on the monotonic clock */
    uint64_t fired;
    uint64_t last_fired; /* on the wall clock */
};

struct under_way {
    struct capture *capture;
    struct firing firing;
};

typedef VECTOR(struct trigger *) trigger_list;

struct triggers {
    struct pool *pool;
    struct profiler *profiler;
    struct store *store;
    const struct config *config;
    trigger_list list;
    VECTOR(struct under_way) captures; /* also those of triggers that a reload has removed */
    struct timer timer;
    uint64_t next_tick;
    void (*finished)(void *data);
    void *finished_data;
};

/* NULL while a reload replaces it, or the daemon stops. */
static struct target *target_of(const struct trigger *trigger) {
    struct target *target = profiler_find_target(trigger->all->profiler, trigger->config->target);
    return target && !target_is_finishing(target) ? target : NULL;
}

static uint64_t cooldown_left(const struct trigger *trigger) {
    uint64_t now = clock_now(CLOCK_MONOTONIC);
    return trigger->quiet_until > now ? trigger->quiet_until - now : 0;
}

static void on_captured(void *data, struct capture *capture, struct window *window) {
    struct triggers *all = data;
    VECTOR_FOREACH (item, &all->list) {
        if ((*item)->capture != capture)
            continue;
        (*item)->capture = NULL;
        (*item)->quiet_until = window ? clock_now(CLOCK_MONOTONIC) + (*item)->config->cooldown : 0;
    }
    size_t index = 0;
    while (all->captures.items[index].capture != capture)
        index++;
    struct firing firing = all->captures.items[index].firing;
    VECTOR_SWAP_REMOVE(&all->captures, index);
    capture_free(capture);

    if (window)
        store_submit(all->store, window);
    if (firing.stored && window)
        store_sync(all->store, firing.stored, firing.data);
    else if (firing.stored)
        firing.stored(firing.data, "the target was reloaded or stopped before it began");
    if (all->finished && all->captures.count == 0)
        TAKE(all->finished)(all->finished_data);
}

static json_t *describe_settings(const struct trigger_config *config) {
    const struct condition *when = &config->when;
    return json_pack("{ss ss so ss? so so si so}", "name", config->name, "target", config->target,
                     "when", when->text ? json_printable(when->text) : json_null(), "unit",
                     reading_unit(when->reading), "for_seconds", json_seconds(config->hold),
                     "capture_seconds", json_seconds(config->capture), "frequency",
                     config->frequency, "cooldown_seconds", json_seconds(config->cooldown));
}

static char *last_folder(const struct trigger *trigger) {
    struct window_stem stem = {(int64_t)(trigger->last_fired / USEC_PER_SEC)};
    return xasprintf("%s/%s/" WINDOW_INCIDENTS_FOLDER "/%s", trigger->all->config->output_dir,
                     trigger->config->target,
                     incident_name_format(stem, trigger->config->name).text);
}

/* `by_hand` is NULL if the condition has held. */
static void fire(struct trigger *trigger, struct target *target, const struct firing *by_hand) {
    const struct trigger_config *config = trigger->config;
    struct triggers *all = trigger->all;
    trigger->fired++;
    trigger->last_fired = clock_now(CLOCK_REALTIME);
    CLEANUP(freep) char *folder = last_folder(trigger);
    log_message(LOG_NOTICE, config->target, "trigger %s fired (%s); capturing %s into %s",
                config->name, by_hand ? "by hand" : config->when.text,
                value_format_duration(config->capture).text, folder);

    json_t *cause = describe_settings(config);
    json_object_set_new(cause, "fired", json_time(trigger->last_fired));
    json_object_set_new(cause, "by_hand", json_boolean(by_hand));
    json_object_set_new(cause, "readings", alarm_describe_history(&trigger->alarm));
    trigger->capture =
        capture_new(all->pool, target, config, trigger->last_fired, cause, on_captured, all);
    VECTOR_PUSH(&all->captures,
                (struct under_way){trigger->capture, by_hand ? *by_hand : (struct firing){0}});
}

/* Only pressure can fail to be read. */
static void report_failure(struct trigger *trigger, int result) {
    if (*trigger->failure.text)
        return;
    bool missing = result == -ENOENT || result == -EOPNOTSUPP;
    error_format(
        &trigger->failure, "cannot read %s: %s", reading_name(trigger->config->when.reading),
        missing ? "this kernel gives no /proc/pressure; boot it with psi=1" : strerror(-result));
    log_message(LOG_WARNING, trigger->config->target, "trigger %s fires by hand only: %s",
                trigger->config->name, trigger->failure.text);
}

static void on_reading(void *data, int result, double value) {
    struct trigger *trigger = data;
    if (result < 0) {
        report_failure(trigger, result);
        return;
    }
    *trigger->failure.text = '\0';
    bool due = alarm_feed(&trigger->alarm, trigger->config, clock_now(CLOCK_MONOTONIC),
                          (struct alarm_reading){clock_now(CLOCK_REALTIME), value});
    struct target *target = target_of(trigger);
    if (!due || !target || trigger->capture || cooldown_left(trigger) > 0)
        return;
    alarm_on_fired(&trigger->alarm);
    fire(trigger, target, NULL);
}

/* One timer serves all, so that a target's `waiting` triggers share one snapshot. */
static void on_tick(void *data) {
    struct triggers *all = data;
    uint64_t now = clock_now(CLOCK_MONOTONIC);
    bool on_time = now < all->next_tick + ALARM_PERIOD / 2;
    all->next_tick = (on_time ? all->next_tick : now) + ALARM_PERIOD;
    VECTOR_FOREACH (item, &all->list) {
        if (!(*item)->probe)
            continue;
        timer_set_at(&all->timer, all->next_tick);
        struct target *target = target_of(*item);
        if (target)
            probe_read((*item)->probe, target);
    }
}

struct triggers *triggers_new(struct pool *pool, struct profiler *profiler, struct store *store) {
    struct triggers *all = NEW(struct triggers);
    *all = (struct triggers){pool, profiler, store};
    timer_init(&all->timer, pool_loop(pool), on_tick, all);
    return all;
}

static void free_list(trigger_list *list) {
    VECTOR_FOREACH (item, list) {
        probe_free((*item)->probe);
        free(*item);
    }
    VECTOR_CLEAR(list);
}

void triggers_free(struct triggers *all) {
    if (!all)
        return;
    timer_clear(&all->timer);
    free_list(&all->list);
    VECTOR_FOREACH (item, &all->captures)
        capture_free(item->capture);
    VECTOR_CLEAR(&all->captures);
    free(all);
}

static struct trigger *keep_or_make(struct triggers *all, const struct trigger_config *config) {
    for (size_t i = 0; i < all->list.count; i++) {
        struct trigger *kept = all->list.items[i];
        if (trigger_config_equal(kept->config, config)) {
            VECTOR_SWAP_REMOVE(&all->list, i);
            kept->config = config;
            return kept;
        }
    }
    struct trigger *trigger = NEW(struct trigger);
    *trigger = (struct trigger){all, config};
    if (config->when.reading != READING_NONE)
        trigger->probe = probe_new(all->pool, &config->when, on_reading, trigger);
    return trigger;
}

void triggers_configure(struct triggers *all, const struct config *config) {
    trigger_list list = {0};
    VECTOR_FOREACH (wanted, &config->triggers)
        VECTOR_PUSH(&list, keep_or_make(all, wanted));
    free_list(&all->list);
    all->list = list;
    all->config = config;

    for (size_t i = 0; i < profiler_target_count(all->profiler); i++) {
        struct target *target = profiler_target(all->profiler, i);
        bool watched = false;
        VECTOR_FOREACH (wanted, &config->triggers)
            watched |= text_equal(wanted->target, target_config(target)->name);
        target_keep_watching(target, watched);
    }
    if (!timer_is_set(&all->timer))
        timer_set_in(&all->timer, 0);
}

int triggers_fire(struct triggers *all, const char *name, const struct firing *firing,
                  char **folder, struct error *error) {
    struct trigger *trigger = NULL;
    VECTOR_FOREACH (item, &all->list)
        if (text_equal((*item)->config->name, name))
            trigger = *item;
    if (!trigger)
        return error_set(error, -ENOENT,
                         "stackd has no trigger \"%.80s\"; 'stackctl status' lists them", name);
    struct target *target = target_of(trigger);
    if (!target)
        return error_set(error, -EAGAIN, "the target is being reloaded or stopped; try again");
    if (trigger->capture)
        return error_set(error, -EBUSY, "trigger %s is capturing already", name);
    uint64_t left = firing->despite_cooldown ? 0 : cooldown_left(trigger);
    if (left > 0)
        return error_set(error, -EBUSY,
                         "trigger %s is cooling down for %s more; --force fires it now", name,
                         value_format_duration((left / USEC_PER_SEC + 1) * USEC_PER_SEC).text);
    fire(trigger, target, firing);
    *folder = last_folder(trigger);
    return 0;
}

void triggers_finish(struct triggers *all, void (*done)(void *data), void *data) {
    timer_unset(&all->timer);
    if (all->captures.count == 0) {
        done(data);
        return;
    }
    all->finished = done;
    all->finished_data = data;
}

static const char *state_of(const struct trigger *trigger) {
    if (trigger->capture)
        return "capturing";
    if (cooldown_left(trigger) > 0)
        return "cooling down";
    if (!trigger->probe || *trigger->failure.text)
        return "by hand only";
    return trigger->alarm.holds ? "holding" : "watching";
}

static json_t *describe(const struct trigger *trigger) {
    const struct alarm_reading *last = alarm_last(&trigger->alarm);
    json_t *description = describe_settings(trigger->config);
    json_object_update_new(description,
                           json_pack("{ss so so sI so ss?}", "state", state_of(trigger), "reading",
                                     last ? json_weight(last->value) : json_null(),
                                     "cooldown_left_seconds", json_seconds(cooldown_left(trigger)),
                                     "fired", (json_int_t)trigger->fired, "last_fired",
                                     json_time(trigger->last_fired), "failure",
                                     *trigger->failure.text ? trigger->failure.text : NULL));
    return description;
}

json_t *triggers_describe(const struct triggers *all, const char *target) {
    json_t *list = json_array();
    VECTOR_FOREACH (item, &all->list)
        if (text_equal((*item)->config->target, target))
            json_array_append_new(list, describe(*item));
    return list;
}
