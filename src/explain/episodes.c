#include "explain/episodes.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "explain/repeats.h"
#include "formats/time_text.h"
#include "util/clock.h"
#include "util/compare.h"

#define LEAST_EXCESS 1.0
#define LEAST_SHIFT 0.1       /* of a core */
#define LEAST_SHIFT_SHARE 0.3 /* of the higher level */

/* In seconds. */
enum {
    STRIDE = 120,       /* the quiet level is worked out anew so often */
    QUIET_REACH = 600,  /* from this far around */
    NEARBY_REACH = 120, /* an episode is held against this much on either side */
    LEAST_BEFORE = 3,
    LEAST_NEARBY = 5,
    BLOCK = 10, /* shifts are sought in means over so many */
};

/* In blocks. */
enum {
    SHIFT_REACH = 30,
    LEAST_BEFORE_SHIFT = 3,
    LEAST_AFTER_SHIFT = 6,
};

struct search {
    const time_axis *axis;
    const float *levels;
    struct rise_needed needed;
};

/* Items [first, end) of the axis. */
struct stretch {
    size_t first;
    size_t end;
};

static struct stretch widen(struct stretch stretch, size_t reach, size_t count) {
    return (struct stretch){stretch.first - MIN(stretch.first, reach),
                            MIN(stretch.end + reach, count)};
}

static double quantile_of(const float *levels, struct stretch stretch, double share) {
    size_t count = stretch.end - stretch.first;
    CLEANUP(freep) float *copy = xmemdup(levels + stretch.first, count * sizeof(*copy));
    return levels_quantile(copy, count, share);
}

static double mean_of(const float *levels, struct stretch stretch) {
    double sum = 0;
    for (size_t i = stretch.first; i < stretch.end; i++)
        sum += levels[i];
    return sum / (double)(stretch.end - stretch.first);
}

static bool follows_on(const time_axis *axis, size_t i) {
    return i > 0 && i < axis->count && axis->items[i] - axis->items[i - 1] <= 2;
}

static struct time_range seconds_of(const time_axis *axis, struct stretch stretch) {
    return (struct time_range){(uint64_t)axis->items[stretch.first] * USEC_PER_SEC,
                               (uint64_t)(axis->items[stretch.end - 1] + 1) * USEC_PER_SEC};
}

/* How much of a second at an episode's edge was not part of it, judging by the one beside it. */
static uint64_t unaffected_part(double edge, double inner, double usual) {
    double share = inner > edge ? (inner - edge) / (inner - usual) : 0;
    return (uint64_t)lround(10 * fmin(share, 0.9)) * (USEC_PER_SEC / 10);
}

static struct episode describe(const struct search *search, struct stretch stretch, double usual) {
    const float *levels = search->levels;
    struct episode episode = {.seconds = seconds_of(search->axis, stretch),
                              .is_ongoing = !follows_on(search->axis, stretch.end),
                              .usual = usual};
    size_t count = stretch.end - stretch.first;
    episode.excess = (mean_of(levels, stretch) - usual) * (double)count;
    episode.level = count > 2
                        ? mean_of(levels, (struct stretch){stretch.first + 1, stretch.end - 1})
                        : fmaxf(levels[stretch.first], levels[stretch.end - 1]);
    episode.time = episode.seconds;
    if (count > 1) {
        episode.time.since +=
            unaffected_part(levels[stretch.first], levels[stretch.first + 1], usual);
        episode.time.until -=
            unaffected_part(levels[stretch.end - 1], levels[stretch.end - 2], usual);
    }
    return episode;
}

/* What is high in a fifth of the seconds around it is how the target behaves. */
static bool judge(const struct search *search, struct stretch stretch, struct episode *episode) {
    size_t length = stretch.end - stretch.first;
    struct stretch nearby = widen(stretch, MAX(length, NEARBY_REACH), search->axis->count);
    size_t before = stretch.first - nearby.first;
    size_t count = before + nearby.end - stretch.end;
    if (before < LEAST_BEFORE || count < LEAST_NEARBY)
        return false;
    CLEANUP(freep) float *others = xcalloc(count, sizeof(*others));
    memcpy(others, search->levels + nearby.first, before * sizeof(*others));
    memcpy(others + before, search->levels + stretch.end, (count - before) * sizeof(*others));
    double usual = levels_quantile(others, count, 0.5);
    double high = levels_quantile(others, count, 0.8);

    double noticeable = usual + 3 * (high - usual) + 0.1 * search->needed.threads;
    if (follows_on(search->axis, stretch.first) && search->levels[stretch.first - 1] > noticeable)
        stretch.first--;
    if (follows_on(search->axis, stretch.end) && search->levels[stretch.end] > noticeable)
        stretch.end++;
    *episode = describe(search, stretch, usual);
    return episode->excess >= LEAST_EXCESS && episode->level >= high + search->needed.threads &&
           episode->level >= high * (1 + search->needed.ratio) / 2;
}

/* The lower quartile stays quiet even if the trouble fills most of a short recording. If it never
 * ends, only the time before it is quiet. */
static double bar_for(const struct search *search, struct stretch stride) {
    size_t i = stride.first;
    while (i < stride.end && search->levels[i] <= search->needed.threads)
        i++;
    if (i == stride.end)
        return INFINITY;
    struct stretch around = widen(stride, QUIET_REACH, search->axis->count);
    struct stretch so_far = {around.first, stride.end};
    double quiet =
        fmin(quantile_of(search->levels, around, 0.25), quantile_of(search->levels, so_far, 0.25));
    return fmax(quiet + search->needed.threads, quiet * search->needed.ratio);
}

static int compare_episodes(const void *left, const void *right) {
    const struct episode *a = left;
    const struct episode *b = right;
    return COMPARE(b->excess, a->excess) ?: COMPARE(a->time.since, b->time.since);
}

static void sort(episode_list *episodes) {
    if (episodes->count > 0)
        qsort(episodes->items, episodes->count, sizeof(*episodes->items), compare_episodes);
}

static void keep_within(episode_list *episodes, struct time_range range) {
    size_t kept = 0;
    VECTOR_FOREACH (episode, episodes)
        if (time_range_overlaps(range, episode->time))
            episodes->items[kept++] = *episode;
    episodes->count = kept;
}

void episodes_find(const time_axis *axis, const series *steps, struct rise_needed needed,
                   struct time_range range, episode_list *episodes) {
    if (series_peak(steps) <= needed.threads)
        return;
    CLEANUP(freep) float *levels = series_expand(steps, axis->count);
    struct search search = {axis, levels, needed};
    double bar = 0;
    for (size_t i = 0, renew_at = 0; i < axis->count; i++) {
        if (i >= renew_at) {
            renew_at = MIN(i + STRIDE, axis->count);
            bar = bar_for(&search, (struct stretch){i, renew_at});
        }
        if (levels[i] <= bar)
            continue;
        struct stretch stretch = {i, i + 1};
        while (follows_on(axis, stretch.end) && levels[stretch.end] > bar)
            stretch.end++;
        struct episode episode;
        if (judge(&search, stretch, &episode))
            VECTOR_PUSH(episodes, episode);
        /* What lasts becomes the usual level, and must not hide what rises above that. */
        i = MIN(stretch.end, stretch.first + QUIET_REACH) - 1;
    }
    repeats_mark(episodes);
    keep_within(episodes, range);
    sort(episodes);
    repeats_fold(episodes);
}

struct shift {
    size_t at;
    double before;
    double after;
    double sharpness; /* 0 for none */
};

/* The levels on the two sides must differ by much, and hardly overlap. */
static struct shift shift_at(const float *blocks, size_t count, size_t at) {
    struct stretch both = widen((struct stretch){at, at}, SHIFT_REACH, count);
    struct stretch before = {both.first, at};
    struct stretch after = {at, both.end};
    struct shift shift = {at, quantile_of(blocks, before, 0.5), quantile_of(blocks, after, 0.5)};
    double change = fabs(shift.after - shift.before);
    if (change < fmax(LEAST_SHIFT, LEAST_SHIFT_SHARE * fmax(shift.before, shift.after)))
        return shift;
    bool rises = shift.after > shift.before;
    double gap = quantile_of(blocks, rises ? after : before, 0.1) -
                 quantile_of(blocks, rises ? before : after, 0.9);
    if (gap > change / 2)
        shift.sharpness = fabs(mean_of(blocks, after) - mean_of(blocks, before));
    return shift;
}

/* The second that best parts those nearer to the old level from those nearer to the new. */
static size_t find_second(const float *levels, size_t count, struct shift shift) {
    struct stretch near =
        widen((struct stretch){shift.at * BLOCK, shift.at * BLOCK}, (size_t)3 * BLOCK, count);
    size_t best = near.first;
    double sum = 0;
    double least = 0;
    for (size_t i = near.first; i + 1 < near.end; i++) {
        sum += (levels[i] - (shift.before + shift.after) / 2) * (shift.after - shift.before);
        if (sum < least) {
            least = sum;
            best = i + 1;
        }
    }
    return best;
}

typedef VECTOR(struct shift) shift_list;

static void find_shifts(const float *levels, size_t count, shift_list *shifts) {
    size_t block_count = count / BLOCK;
    CLEANUP(freep) float *blocks = xcalloc(block_count + 1, sizeof(*blocks));
    for (size_t i = 0; i < block_count; i++)
        blocks[i] = (float)mean_of(levels, (struct stretch){i * BLOCK, (i + 1) * BLOCK});
    for (size_t at = LEAST_BEFORE_SHIFT; at + LEAST_AFTER_SHIFT <= block_count; at++) {
        struct shift shift = shift_at(blocks, block_count, at);
        struct shift *last = shifts->count > 0 ? &shifts->items[shifts->count - 1] : NULL;
        if (shift.sharpness > 0 && (!last || at - last->at > SHIFT_REACH / 2))
            VECTOR_PUSH(shifts, shift);
        else if (last && at - last->at <= SHIFT_REACH / 2 && shift.sharpness > last->sharpness)
            *last = shift;
    }
    VECTOR_FOREACH (shift, shifts)
        shift->at = find_second(levels, count, *shift);
}

static bool undoes(const struct shift *shift, const struct shift *earlier) {
    return fabs(shift->after - earlier->before) < fabs(earlier->after - earlier->before) / 4;
}

void episodes_find_shifts(const time_axis *axis, const series *steps, struct time_range range,
                          episode_list *episodes) {
    CLEANUP(freep) float *levels = series_expand(steps, axis->count);
    shift_list shifts = {0};
    find_shifts(levels, axis->count, &shifts);
    for (size_t i = 0; i < shifts.count; i++) {
        const struct shift *shift = &shifts.items[i];
        bool is_last = i + 1 == shifts.count;
        struct stretch stretch = {shift->at, is_last ? axis->count : shift[1].at};
        struct episode episode = {.seconds = seconds_of(axis, stretch),
                                  .is_ongoing = is_last,
                                  .usual = shift->before,
                                  .level = shift->after};
        episode.time = episode.seconds;
        episode.excess = fabs(shift->after - shift->before) * (double)(stretch.end - stretch.first);
        if (time_range_overlaps(range, episode.time))
            VECTOR_PUSH(episodes, episode);
        i += !is_last && undoes(&shift[1], shift);
    }
    VECTOR_CLEAR(&shifts);
    sort(episodes);
}

size_t episode_second_count(const struct episode *episode) {
    return (episode->seconds.until - episode->seconds.since) / USEC_PER_SEC;
}
