/* Puts threads, stacks and chains into a finding's words, and records whom those name. */
#pragma once

#include "explain/chain.h"

struct phrase {
    char text[2048];
};

/* What does not fit is cut off. */
void phrase_append(struct phrase *phrase, const char *format, ...) PRINTF(2, 3);

struct wording {
    struct finding *finding;
    struct vocabulary *vocabulary;
};

/* Of a frame's name, without the mark of its type. */
size_t wording_name_length(const char *name);

/* "thread flusher of shop"; or for several, "6 worker threads of shop". An infinite count is
 * left out. */
struct phrase wording_threads(struct wording wording, const struct activity *activity,
                              double count);
/* Says "another" of one that is in the same pool as `mentioned`, and only the process's name
 * for an unnamed thread of another. */
struct phrase wording_other_threads(struct wording wording, const struct activity *activity,
                                    double count, const struct activity *mentioned);
/* "handle > book_order": where the path leaves `other`, which may be empty, and where it ends. */
struct phrase wording_path(struct wording wording, struct call_path path, struct call_path other);
/* "evalCommand > luaV_execute", for a rise that has a hot function. */
struct phrase wording_rise(struct wording wording, const struct cpu_rise *rise);
/* "waited for a lock in ...", "ran ..." */
struct phrase wording_doing(struct wording wording, const struct link *link,
                            struct call_path other);

/* Makes the finding's view focus on the innermost function that the words for a wait name. */
void wording_focus(struct wording wording, const struct activity *wait);
/* Gives the finding its chain. */
void wording_record_chain(struct wording wording, const struct chain *chain);
