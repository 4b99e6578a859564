/* Episodes of a like size that come at even intervals, as a scheduled job's do. */
#pragma once

#include "explain/episodes.h"

/* Gives each its period, if it has one. They are in order of time. */
void repeats_mark(episode_list *episodes);
/* Keeps the first of each run of repeats, and counts the others in it. */
void repeats_fold(episode_list *episodes);
/* False if either is 0. */
bool periods_match(uint64_t a, uint64_t b);
