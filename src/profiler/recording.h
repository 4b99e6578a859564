/* A window that is being gathered, part by part, and how it becomes a finished one. */
#pragma once

#include "naming/window_part.h"
#include "process/roster.h"
#include "store/window.h"
#include "util/pool.h"

/* Takes `window`. */
typedef void (*window_fn)(void *data, struct window *window);

/* An instant on both clocks. Lengths are measured on the monotonic one. */
struct instant {
    uint64_t monotonic;
    uint64_t wall;
};

struct recording {
    unsigned frequency;
    uint64_t offcpu_resolution;
    window_fn done;
    void *data;
    unsigned extra_kinds; /* beyond the target's own */
    uint64_t not_before;  /* on the monotonic clock */

    bool is_open;
    bool partial;
    struct instant start;
    uint64_t length;        /* as planned */
    uint64_t omitted_start; /* the roster's count at the start */
    struct window_part *part;
};

void recording_free(struct recording *recording);

void recording_open(struct recording *recording, struct instant now, const struct roster *roster);
/* Takes `part` if `may_take`, and sets it to NULL. */
void recording_add(struct recording *recording, const char *target, struct window_part **part,
                   bool may_take);

/* Frees the recording. Its window is made on the pool and goes to its `done`; after that, `then` is
 * called with `data`. */
void recording_close(struct recording *recording, uint64_t end, const struct target_config *config,
                     const struct roster *roster, struct pool *pool, void (*then)(void *data),
                     void *data);
