#include "explain/starvation.h"

#include <math.h>

#include "explain/candidates.h"
#include "explain/wording.h"

#define IMPORTANCE 3        /* of each second that a thread waited */
#define LEAST_RATIO_ALONE 3 /* with no rival to show for it */
#define LEAST_CORES 0.15    /* that a rival must have gained */

enum {
    MOST_EXAMINED = 6
};

static const struct rise_needed needed = {.threads = 0.3, .ratio = 2};

static struct link rival_in(const struct contrast *contrast) {
    struct cpu_rise rise = cpu_rise_find(contrast, NULL, false);
    bool is_rival = rise.typical && levels_gain(rise.cores) >= LEAST_CORES;
    return (struct link){.contrast = contrast,
                         .doing = is_rival ? rise.typical : NULL,
                         .threads = rise.cores,
                         .rise = rise};
}

static struct link find_rival_elsewhere(struct scene *scene) {
    struct link best = {0};
    scene_look_around(scene);
    VECTOR_FOREACH (neighbour, &scene->neighbours) {
        struct link rival = rival_in(*neighbour);
        if (rival.doing && levels_gain(rival.threads) > levels_gain(best.threads))
            best = rival;
    }
    return best;
}

/* Threads that queue behind their own new work are part of a spike, and no victims. */
static bool is_rival_itself(const struct activity *activity, const struct link *rival) {
    return rival->doing && pool_name_equal(activity->pool, rival->doing->pool) &&
           (rival->rise.entry == NO_NAME || call_path_has(activity->path, rival->rise.entry));
}

static struct link find_victims(const struct contrast *contrast, struct pool_name pool,
                                const struct link *rival) {
    struct link victims = {.contrast = contrast};
    double greatest_gain = 0;
    VECTOR_FOREACH (line, &contrast->lines) {
        if (!manner_is_ready(line->activity.manner) ||
            !pool_name_equal(line->activity.pool, pool) ||
            (line->activity.manner == MANNER_READY && is_rival_itself(&line->activity, rival)))
            continue;
        levels_add(&victims.threads, line->threads);
        if (levels_gain(line->threads) > greatest_gain) {
            greatest_gain = levels_gain(line->threads);
            victims.doing = &line->activity;
        }
    }
    return victims;
}

static void say(struct wording wording, const struct link *victims, const struct link *rival) {
    double count = ceil(victims->threads.during - 0.05);
    struct phrase who = wording_threads(wording, victims->doing, count);
    struct call_path beside = rival->doing ? rival->doing->path : (struct call_path){0};
    finding_say(wording.finding,
                "%s, %s waited for a CPU %.0f%% of the time, where %.0f%% is usual, in %s.",
                finding_opening(wording.finding).text, who.text,
                fmin(100, 100 * victims->threads.during / count),
                100 * victims->threads.usual / count,
                wording_path(wording, victims->doing->path, beside).text);
    if (victims->doing->manner == MANNER_THROTTLED)
        finding_say(wording.finding, "Its cgroup's CPU limit held it back.");
    if (rival->doing) {
        who = wording_other_threads(wording, rival->doing, rival->threads.during, victims->doing);
        finding_say(wording.finding, "Meanwhile %s took %.0f%% of a core, and %s.", who.text,
                    100 * rival->threads.during,
                    wording_doing(wording, rival, victims->doing->path).text);
    } else if (victims->doing->manner != MANNER_THROTTLED) {
        finding_say(wording.finding,
                    "No target ran more than usual, so the CPU went to something else.");
    }
}

static void examine(const struct subject *subject, struct survey *survey,
                    const struct candidate_episode *candidate) {
    const struct episode *episode = &candidate->episode;
    CLEANUP(scene_clear) struct scene scene;
    scene_init(&scene, subject, &survey->vocabulary, contrast_times_of(episode, false));
    struct link rival = rival_in(scene.own);
    struct link victims = find_victims(scene.own, candidate->where->pool, &rival);
    if (!victims.doing || levels_gain(victims.threads) < needed.threads)
        return;
    if (!rival.doing && victims.doing->manner == MANNER_READY)
        rival = find_rival_elsewhere(&scene);
    if (!rival.doing && episode->level < LEAST_RATIO_ALONE * episode->usual)
        return;
    struct chain chain = {.links = {victims, rival}, .count = rival.doing ? 2 : 1};

    struct finding *finding = subject_add_finding(subject, FINDING_STARVATION, episode->time);
    struct wording wording = {finding, &survey->vocabulary};
    finding->is_ongoing = episode->is_ongoing;
    finding->importance = IMPORTANCE * episode->excess / (rival.doing ? 1 : 4);
    finding->occurrences = candidate->occurrences;
    finding->view.type = PROFILE_TYPE(TYPE_OFFCPU);
    finding->view.function = xstrdup(FRAME_RUNQUEUE);
    finding->period = episode->period;
    say(wording, &victims, &rival);
    wording_record_chain(wording, &chain);
}

void starvation_explain(const struct subject *subject, struct survey *survey) {
    candidate_list candidates = {0};
    candidates_find(subject, survey, true, needed, &candidates);
    size_t examined = 0;
    VECTOR_FOREACH (candidate, &candidates) {
        if (episode_second_count(&candidate->episode) <= 2)
            continue;
        if (examined++ < MOST_EXAMINED)
            examine(subject, survey, candidate);
        else
            subject->explanation->unexamined++;
    }
    VECTOR_CLEAR(&candidates);
}
