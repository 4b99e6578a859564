#include "explain/candidates.h"

#include "util/compare.h"

enum {
    MOST_OF_A_SERIES = 3
};

/* A lock or a disk surely held its threads up. Most other waits turn out to be idleness. */
static double promise_of(const struct candidate_episode *candidate) {
    double excess = candidate->episode.excess;
    return candidate->where->manner <= MANNER_STOPPED ? excess : excess / (1 + excess);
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
        episodes_sort(&episodes);
        size_t occurrences = 0;
        VECTOR_FOREACH (episode, &episodes)
            occurrences += episode_second_count(episode) > 2;
        for (size_t i = 0; i < episodes.count && i < MOST_OF_A_SERIES; i++) {
            bool is_counted = episode_second_count(&episodes.items[i]) > 2;
            VECTOR_PUSH(candidates, (struct candidate_episode){episodes.items[i], &wait->where,
                                                               occurrences + !is_counted});
        }
    }
    VECTOR_CLEAR(&episodes);
    if (candidates->count > 0)
        qsort(candidates->items, candidates->count, sizeof(*candidates->items), compare_candidates);
}
