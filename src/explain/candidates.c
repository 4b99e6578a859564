#include "explain/candidates.h"

#include <math.h>

#include "util/compare.h"

#define LONGEST_COUNTED 10 /* seconds */

enum {
    MOST_OF_A_SERIES = 3
};

/* A lock or a disk surely held its threads up. Other waits may turn out to be idleness, which can
 * last for hours, and gathers threads where some always wait. */
static double promise_of(const struct candidate_episode *candidate) {
    const struct episode *episode = &candidate->episode;
    if (manner_holds_up(candidate->where->manner))
        return episode->excess;
    return fmin(episode->excess, LONGEST_COUNTED * episode->level) /
           (1 + 100 * episode->usual / episode->level);
}

static int compare_candidates(const void *left, const void *right) {
    const struct candidate_episode *a = left;
    const struct candidate_episode *b = right;
    return COMPARE(promise_of(b), promise_of(a))
               ?: COMPARE(a->episode.time.since, b->episode.time.since)
               ?: COMPARE(a->where, b->where);
}

void candidates_find(const struct subject *subject, const struct survey *survey, bool ready,
                     struct rise_needed needed, candidate_list *candidates) {
    episode_list episodes = {0};
    VECTOR_FOREACH (wait, &survey->waits) {
        if (manner_is_ready(wait->where.manner) != ready)
            continue;
        episodes.count = 0;
        episodes_find(&survey->axis, &wait->threads, needed, subject->range, &episodes);
        size_t occurrences = 0;
        VECTOR_FOREACH (episode, &episodes)
            occurrences += episode_second_count(episode) > 2 ? 1 + episode->repeats : 0;
        for (size_t i = 0; i < episodes.count && i < MOST_OF_A_SERIES; i++) {
            const struct episode *episode = &episodes.items[i];
            size_t uncounted = episode_second_count(episode) > 2 ? 0 : 1 + episode->repeats;
            VECTOR_PUSH(candidates, (struct candidate_episode){*episode, &wait->where,
                                                               occurrences + uncounted});
        }
    }
    VECTOR_CLEAR(&episodes);
    if (candidates->count > 0)
        qsort(candidates->items, candidates->count, sizeof(*candidates->items), compare_candidates);
}
