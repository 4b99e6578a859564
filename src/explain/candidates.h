/* The episodes in a survey's waits that are worth a closer look, the greatest first. */
#pragma once

#include "explain/episodes.h"
#include "explain/survey.h"

struct candidate_episode {
    struct episode episode;
    const struct activity *where;
    size_t occurrences; /* in its series */
};

typedef VECTOR(struct candidate_episode) candidate_list;

/* Among the series of the run queue, or else among the others. It takes only a few from each. */
void candidates_find(const struct subject *subject, const struct survey *survey, bool ready,
                     struct rise_needed needed, candidate_list *candidates);
