/* Puts threads, stacks and chains into a finding's words, and records whom those name. */
#pragma once

#include "explain/chain.h"

struct phrase {
    char text[512];
};

struct wording {
    struct finding *finding;
    struct vocabulary *vocabulary;
};

/* "thread flusher of shop"; or for several, "6 worker threads of shop". */
struct phrase wording_threads(struct wording wording, const struct activity *activity,
                              double count);
/* "handle > book_order (pthread_mutex_lock)": where the path leaves `other`, which may be empty,
 * and where it ends. */
struct phrase wording_path(struct wording wording, struct call_path path, struct call_path other);
/* "evalCommand > luaV_execute", for a rise that has a hot function. */
struct phrase wording_rise(struct wording wording, const struct cpu_rise *rise);
/* "waited for a lock in ...", "ran ..." */
struct phrase wording_doing(struct wording wording, const struct link *link,
                            struct call_path other);

/* Makes the finding's view focus on that frame, unless it is NO_NAME. */
void wording_focus(struct wording wording, uint32_t frame);
/* Gives the finding its chain. */
void wording_record_chain(struct wording wording, const struct chain *chain);
