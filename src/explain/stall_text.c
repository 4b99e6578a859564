#include "explain/stall_text.h"

#include <math.h>

/* The stack from which a link's own is told apart: the nearest of its process's in the chain. */
static struct call_path path_beside(const struct chain *chain, const struct activity *activity) {
    struct call_path best = {0};
    uint32_t process = activity->process;
    for (const struct link *link = chain->links; link < chain->links + chain->count; link++) {
        const struct activity *both[] = {link->doing, link->waking};
        for (size_t i = 0; i < COUNT_OF(both); i++)
            if (both[i] && both[i] != activity && both[i]->process == process &&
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

static struct phrase victims_of(struct wording wording, const struct chain *chain, double count) {
    struct activity victim = *chain->links[0].doing;
    if (chain->links[0].spans_pools)
        victim.pool.thread = victim.pool.process;
    return wording_threads(wording, &victim, count);
}

/* Without seconds, many threads for a moment look like a few for the whole window. */
static void say_victims_roughly(struct wording wording, const struct chain *chain,
                                const struct episode *episode) {
    finding_say(wording.finding, "Within %s, %s %s, for about %.0f s in all.",
                duration_in_words(episode->time).text, victims_of(wording, chain, INFINITY).text,
                doing_of(wording, chain, 0).text, episode->excess);
}

static void say_victims(struct wording wording, const struct chain *chain,
                        const struct episode *episode) {
    const struct link *victims = &chain->links[0];
    bool is_brief = episode_second_count(episode) <= 2;
    struct phrase usually = {""};
    if (victims->threads.usual >= 0.1)
        phrase_append(&usually, ", where usually %.1f do", victims->threads.usual);
    struct phrase who =
        victims_of(wording, chain, is_brief ? episode->level : victims->threads.during);
    struct phrase opening = {""};
    if (is_brief && !episode->is_ongoing && episode->period == 0)
        phrase_append(&opening, "For up to %s", duration_in_words(episode->time).text);
    else
        phrase_append(&opening, "%s", finding_opening(wording.finding).text);
    finding_say(wording.finding, "%s, %s %s%s.", opening.text, who.text,
                doing_of(wording, chain, 0).text, usually.text);
}

static struct phrase who_of(struct wording wording, const struct chain *chain, size_t index) {
    const struct link *link = &chain->links[index];
    const struct activity *who = link->waking ?: link->doing;
    return wording_other_threads(wording, who, link->waking ? 1 : link->threads.during,
                                 link[-1].doing);
}

static bool is_exiting(struct vocabulary *vocabulary, struct call_path path) {
    static const char frame[] = "do_exit" FRAME_SUFFIX_KERNEL;
    return call_path_has(path, vocabulary_add(vocabulary, frame, strlen(frame)));
}

static void say_waker(struct wording wording, const struct chain *chain) {
    const struct link *link = &chain->links[1];
    struct phrase who = who_of(wording, chain, 1);
    if (!link->contrast && link->waking->thread == NO_NAME)
        finding_say(wording.finding, "The wait was ended by %s, which is in no target.", who.text);
    else if (is_exiting(wording.vocabulary, link->waking->path))
        finding_say(wording.finding, "The wait was ended by %s, as it exited.", who.text);
    else
        finding_say(
            wording.finding, "The wait was ended by %s, from %s.", who.text,
            wording_path(wording, link->waking->path, path_beside(chain, link->waking)).text);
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

static void say_meanwhile(struct wording wording, const struct chain *chain) {
    struct phrase sentence = {""};
    if (chain->links[1].waking)
        phrase_append(&sentence, "Meanwhile it");
    else
        phrase_append(&sentence, "At the same time, and as unusually, %s",
                      who_of(wording, chain, 1).text);
    phrase_append(&sentence, " %s", doing_of(wording, chain, 1).text);
    for (size_t i = 2; i < chain->count; i++) {
        struct phrase who = who_of(wording, chain, i);
        if (!chain->links[i].waking)
            phrase_append(&sentence, ", while %s %s", who.text, doing_of(wording, chain, i).text);
        else if (chain->links[i].doing)
            phrase_append(&sentence, ", behind %s, which %s", who.text,
                          doing_of(wording, chain, i).text);
        else
            phrase_append(&sentence, ", until %s woke it", who.text);
    }
    finding_say(wording.finding, "%s.", sentence.text);
}

void stall_text_say(struct wording wording, const struct chain *chain,
                    const struct episode *episode) {
    if (chain->links[0].contrast->lacks_seconds)
        say_victims_roughly(wording, chain, episode);
    else
        say_victims(wording, chain, episode);
    if (chain->count > 1 && chain->links[1].waking)
        say_waker(wording, chain);
    else
        say_no_waker(wording.finding, &chain->links[0]);
    if (chain->count > 1 && chain->links[1].doing)
        say_meanwhile(wording, chain);
}
