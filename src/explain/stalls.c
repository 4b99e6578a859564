#include "explain/stalls.h"

#include <math.h>
#include <sys/param.h>

#include "explain/candidates.h"
#include "explain/stall_text.h"
#include "explain/wait_groups.h"
#include "formats/time_text.h"
#include "util/clock.h"

#define IMPORTANCE 4 /* of each second that a thread was held up */
#define LEAST_IO_SECONDS 2.0
#define LONGEST_PILE_UP (600 * USEC_PER_SEC)

enum {
    MOST_EXAMINED = 12 /* of those that are sure to be stalls, and again of the others */
};

static const struct rise_needed needed = {.threads = 0.5, .ratio = 3};
/* A window without seconds spreads a stall thin. */
static const struct rise_needed needed_of_whole = {.threads = 0.1, .ratio = 3};

/* A burst in the midst of a lasting rise is a story of its own. */
static bool are_one(const struct episode *a, const struct episode *b) {
    uint64_t apart = MAX(a->time.since, b->time.since) - MIN(a->time.since, b->time.since);
    return time_range_overlaps(a->time, b->time) && apart < LONGEST_PILE_UP;
}

/* Victims reach one site from many callers. Takes those episodes out of the list. */
static struct episode join_alike(struct candidate_episode *first, candidate_list *candidates) {
    struct episode joined = first->episode;
    for (struct candidate_episode *other = first + 1; other < candidates->items + candidates->count;
         other++) {
        if (!other->where || !activity_waits_alike(other->where, first->where) ||
            !are_one(&other->episode, &first->episode))
            continue;
        time_range_extend(&joined.time, other->episode.time);
        time_range_extend(&joined.seconds, other->episode.seconds);
        joined.excess += other->episode.excess;
        joined.level += other->episode.level;
        other->where = NULL;
    }
    return joined;
}

static double threads_in_pool(const struct contrast *contrast, struct pool_name pool) {
    double threads = 0;
    VECTOR_FOREACH (line, &contrast->lines)
        if (pool_name_equal(line->activity.pool, pool))
            threads += line->threads.during;
    return threads;
}

/* Two seconds' weights may hide a hiccup of a tenth of one, unless it stopped much of the pool. */
static bool is_long_enough(const struct contrast *contrast, const struct activity *where,
                           const struct episode *episode) {
    if (where->manner == MANNER_IO && episode->excess < LEAST_IO_SECONDS)
        return false;
    return episode_second_count(episode) > 2 ||
           episode->excess >= 0.6 * threads_in_pool(contrast, where->pool);
}

static double gain_in_pool(const wait_group_list *groups, const struct activity *wait) {
    double gain = 0;
    VECTOR_FOREACH (group, groups)
        if (activity_waits_alike(&group->typical->activity, wait) &&
            pool_name_equal(group->typical->activity.pool, wait->pool))
            gain += fmax(0, levels_gain(group->threads));
    return gain;
}

/* The link has nothing for `doing` if they were only idle. */
static struct link find_victims(const struct contrast *contrast, const struct activity *where,
                                const struct episode *episode) {
    struct link victims = {.contrast = contrast};
    wait_group_list groups = {0};
    wait_groups_collect(contrast, NULL, &groups);
    struct wait_group all = {0};
    double greatest_gain = 0;
    VECTOR_FOREACH (group, &groups) {
        if (!activity_waits_alike(&group->typical->activity, where) ||
            group->threads.during < 2 * group->threads.usual)
            continue;
        levels_add(&all.threads, group->threads);
        if (levels_gain(group->threads) > greatest_gain) {
            greatest_gain = levels_gain(group->threads);
            all.typical = group->typical;
        }
    }
    if (all.typical && wait_group_is_held_up(contrast, &groups, &all, !episode->is_ongoing)) {
        victims.doing = &all.typical->activity;
        victims.threads = all.threads;
        victims.spans_pools = gain_in_pool(&groups, victims.doing) < levels_gain(all.threads) - 0.5;
    }
    VECTOR_CLEAR(&groups);
    return victims;
}

/* One thread that has nothing else to do, and that no other of a target's holds up. */
static bool is_background_job(const struct chain *chain) {
    const struct link *victims = &chain->links[0];
    return victims->threads.during < 1.5 && !chain->links[1].contrast &&
           !contrast_has_other_work(victims->contrast, victims->doing->pool, victims->doing->site);
}

static void examine(const struct subject *subject, struct survey *survey,
                    const struct candidate_episode *candidate) {
    const struct episode *episode = &candidate->episode;
    CLEANUP(scene_clear) struct scene scene;
    scene_init(&scene, subject, &survey->vocabulary, contrast_times_of(episode, true));
    struct chain chain = {.links = {find_victims(scene.own, candidate->where, episode)},
                          .count = 1};
    if (!chain.links[0].doing || !is_long_enough(scene.own, candidate->where, episode))
        return;
    chain_follow(&chain, &scene, episode->is_ongoing);

    struct finding *finding = subject_add_finding(subject, FINDING_STALL, episode->time);
    struct wording wording = {finding, &survey->vocabulary};
    finding->is_ongoing = episode->is_ongoing;
    finding->importance = IMPORTANCE * episode->excess;
    finding->occurrences = candidate->occurrences;
    finding->view.type = PROFILE_TYPE(scene.own->has_wakers ? TYPE_WAKERS : TYPE_OFFCPU);
    finding->period = episode->period;
    finding->is_routine = episode->period > 0 && is_background_job(&chain);
    wording_focus(wording, chain.links[0].doing);
    stall_text_say(wording, &chain, episode);
    wording_record_chain(wording, &chain);
}

void stalls_explain(const struct subject *subject, struct survey *survey) {
    candidate_list candidates = {0};
    bool is_mostly_whole = 2 * survey->whole_seconds > survey->axis.count;
    candidates_find(subject, survey, false, is_mostly_whole ? needed_of_whole : needed,
                    &candidates);
    size_t examined[2] = {0};
    VECTOR_FOREACH (candidate, &candidates) {
        if (!candidate->where)
            continue;
        candidate->episode = join_alike(candidate, &candidates);
        if (examined[manner_holds_up(candidate->where->manner)]++ < MOST_EXAMINED)
            examine(subject, survey, candidate);
        else
            subject->explanation->unexamined++;
    }
    VECTOR_CLEAR(&candidates);
}
