#include "explain/stalls.h"

#include <math.h>

#include "explain/candidates.h"
#include "explain/wait_groups.h"
#include "explain/wording.h"
#include "formats/time_text.h"

#define IMPORTANCE 4 /* of each second that a thread was held up */
#define LEAST_IO_SECONDS 2.0

enum {
    MOST_EXAMINED = 24
};

static const struct rise_needed needed = {.threads = 0.5, .ratio = 3};

/* Victims reach one site from many callers. Takes those episodes out of the list. */
static struct episode join_alike(struct candidate_episode *first, candidate_list *candidates) {
    struct episode joined = first->episode;
    for (struct candidate_episode *other = first + 1; other < candidates->items + candidates->count;
         other++) {
        if (!other->where || !activity_waits_alike(other->where, first->where) ||
            !time_range_overlaps(other->episode.time, first->episode.time))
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
    }
    VECTOR_CLEAR(&groups);
    return victims;
}

/* The stack from which a link's own is told apart: the nearest of its process's in the chain. */
static struct call_path path_beside(const struct chain *chain, const struct activity *activity) {
    struct call_path best = {0};
    for (const struct link *link = chain->links; link < chain->links + chain->count; link++) {
        const struct activity *both[] = {link->doing, link->waking};
        for (size_t i = 0; i < COUNT_OF(both); i++)
            if (both[i] && both[i] != activity && both[i]->process == activity->process &&
                call_path_shared(both[i]->path, activity->path) >
                    call_path_shared(best, activity->path))
                best = both[i]->path;
    }
    return best;
}

static struct phrase doing_of(struct wording wording, const struct chain *chain, size_t index) {
    const struct link *link = &chain->links[index];
    return wording_doing(wording, link, path_beside(chain, link->doing));
}

static void say_victims(struct wording wording, const struct chain *chain,
                        const struct episode *episode) {
    const struct link *victims = &chain->links[0];
    double count = episode_second_count(episode) > 2 ? victims->threads.during : episode->level;
    CLEANUP(freep)
    char *usually = victims->threads.usual < 0.1
                        ? xstrdup("")
                        : xasprintf(", where usually %.1f do", victims->threads.usual);
    struct phrase who = wording_threads(wording, victims->doing, count);
    finding_say(wording.finding, "For %s%s, %s %s%s.",
                episode->is_ongoing                  ? "at least "
                : episode_second_count(episode) <= 2 ? "up to "
                                                     : "",
                duration_in_words(episode->time).text, who.text, doing_of(wording, chain, 0).text,
                usually);
}

static bool is_outsider(const struct link *link) {
    return link->waking && !link->contrast && link->waking->thread == NO_NAME;
}

static void say_waker(struct wording wording, const struct chain *chain, size_t index) {
    const struct link *link = &chain->links[index];
    if (is_outsider(link) && index > 1)
        return;
    struct phrase who = wording_threads(wording, link->waking, 1);
    const char *lead = index == 1 ? "The wait was ended by" : "That in turn was ended by";
    if (is_outsider(link)) {
        finding_say(wording.finding, "%s %s, which is in no target.", lead, who.text);
        return;
    }
    struct phrase from =
        wording_path(wording, link->waking->path, path_beside(chain, link->waking));
    finding_say(wording.finding, "%s %s, from %s.", lead, who.text, from.text);
    if (!link->doing)
        return;
    struct phrase doing = doing_of(wording, chain, index);
    if (index + 1 < chain->count && is_outsider(link + 1))
        finding_say(wording.finding, "Meanwhile that thread %s, until %s woke it.", doing.text,
                    wording_threads(wording, link[1].waking, 1).text);
    else
        finding_say(wording.finding, "Meanwhile that thread %s.", doing.text);
}

static void say_no_waker(struct finding *finding, const struct link *victims) {
    if (!victims->contrast->has_wakers)
        finding_say(finding, "These windows do not record who ended the wait.");
    else if (victims->ended_by == WAKER_NONE_YET)
        finding_say(finding, "The wait had not ended when the windows did.");
    else if (victims->ended_by == WAKER_INTERRUPT)
        finding_say(finding, "The wait was ended by a timer or a device, not by a thread.");
    else
        finding_say(finding, "Who ended the wait is not known.");
}

static void say_causes(struct wording wording, const struct chain *chain) {
    if (chain->count == 1 || !chain->links[1].waking)
        say_no_waker(wording.finding, &chain->links[0]);
    for (size_t i = 1; i < chain->count; i++) {
        const struct link *link = &chain->links[i];
        if (link->waking) {
            say_waker(wording, chain, i);
            continue;
        }
        struct phrase who = wording_threads(wording, link->doing, link->threads.during);
        finding_say(wording.finding, "At the same time, and as unusually, %s %s.", who.text,
                    doing_of(wording, chain, i).text);
    }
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
    wording_focus(wording, candidate->where->site);
    say_victims(wording, &chain, episode);
    say_causes(wording, &chain);
    wording_record_chain(wording, &chain);
}

void stalls_explain(const struct subject *subject, struct survey *survey) {
    candidate_list candidates = {0};
    candidates_find(subject, survey, false, needed, &candidates);
    size_t examined = 0;
    VECTOR_FOREACH (candidate, &candidates) {
        if (!candidate->where)
            continue;
        candidate->episode = join_alike(candidate, &candidates);
        if (examined++ < MOST_EXAMINED)
            examine(subject, survey, candidate);
        else
            subject->explanation->unexamined++;
    }
    VECTOR_CLEAR(&candidates);
}
