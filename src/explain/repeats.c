#include "explain/repeats.h"

#include <sys/param.h>

#include "util/clock.h"

#define LIKE_SIZE 2.5 /* times */

enum {
    LEAST_REPEATS = 3, /* besides the episode itself */
    REACH = 6,         /* so many unrelated episodes may lie between two repeats */
};

static bool are_alike(const struct episode *a, const struct episode *b) {
    return a->excess < LIKE_SIZE * b->excess && b->excess < LIKE_SIZE * a->excess;
}

static uint64_t distance(uint64_t a, uint64_t b) {
    return MAX(a, b) - MIN(a, b);
}

bool periods_match(uint64_t a, uint64_t b) {
    return a > 0 && b > 0 && distance(a, b) <= MAX(USEC_PER_SEC, MAX(a, b) / 30);
}

/* How many follow one another from the episode at `from`, forwards or backwards. */
static size_t count_repeats(const episode_list *episodes, size_t from, int step, uint64_t period) {
    const struct episode *first = &episodes->items[from];
    size_t count = 0;
    for (size_t last = from, at = from + (size_t)step;
         at < episodes->count && distance(at, last) <= REACH && count < LEAST_REPEATS;
         at += (size_t)step) {
        uint64_t gap = distance(episodes->items[at].time.since, episodes->items[last].time.since);
        if (are_alike(&episodes->items[at], first) && periods_match(gap, period)) {
            last = at;
            count++;
        }
    }
    return count;
}

/* The shortest that fits, or 0. */
static uint64_t period_of(const episode_list *episodes, size_t index) {
    uint64_t best = 0;
    for (size_t at = index - MIN(index, REACH); at < MIN(index + REACH + 1, episodes->count);
         at++) {
        uint64_t period =
            distance(episodes->items[at].time.since, episodes->items[index].time.since);
        size_t repeats =
            count_repeats(episodes, index, -1, period) + count_repeats(episodes, index, 1, period);
        if (repeats >= LEAST_REPEATS && (best == 0 || period < best))
            best = period;
    }
    return best;
}

void repeats_mark(episode_list *episodes) {
    for (size_t i = 0; i < episodes->count; i++)
        episodes->items[i].period = period_of(episodes, i);
}

/* Where one is missing, those beside the gap may show a multiple of the period. */
static bool repeats(const struct episode *episode, const struct episode *kept) {
    return episode->period > 0 && kept->period > 0 && are_alike(episode, kept);
}

void repeats_fold(episode_list *episodes) {
    size_t count = 0;
    VECTOR_FOREACH (episode, episodes) {
        size_t at = episode->period > 0 ? 0 : count;
        while (at < count && !repeats(episode, &episodes->items[at]))
            at++;
        if (at == count) {
            episodes->items[count++] = *episode;
            continue;
        }
        episodes->items[at].repeats++;
        episodes->items[at].period = MIN(episodes->items[at].period, episode->period);
    }
    episodes->count = count;
}
