/* The windows in one target's folder, kept in memory so that the folder is seldom read. */
#pragma once

#include <time.h>

#include "store/incidents.h"
#include "store/name.h"
#include "store/policy.h"
#include "util/vector.h"

/* 16 bytes: a week of 1 s windows is 600,000 of these. */
struct stored_window {
    int64_t second;
    uint32_t sequence;
    uint32_t kibibytes : 31;
    uint32_t is_plain : 1; /* and worth a try at compressing */
};

static inline struct window_stem stored_window_stem(const struct stored_window *window) {
    return (struct window_stem){.second = window->second, .sequence = window->sequence};
}

static inline uint64_t stored_window_bytes(const struct stored_window *window) {
    return (uint64_t)window->kibibytes << 10;
}

struct inventory {
    char *name;
    VECTOR(struct stored_window) windows; /* oldest first; those before `first` are deleted */
    size_t first;
    uint64_t bytes;

    uint64_t plain_bytes;         /* the part of `bytes` in plain windows */
    size_t settled;               /* at least this many of the oldest are not plain */
    double plain_saving;          /* the share of `plain_bytes` that compressing should free */
    uint64_t plain_bytes_sampled; /* when that was last estimated */

    struct timespec changed; /* the folder's ctime, as we last left it */
    bool scanned;
    struct incidents incidents; /* not part of `bytes`, and refreshed on their own */
};

struct inventory *inventory_new(const char *name);
void inventory_free(struct inventory *inventory);

/* Reads the folder again if anyone else has changed it. The first time, also removes what a killed
 * daemon left there. A folder that no target owns and whose windows do not carry its name is
 * someone's copy: it is left alone, and counts as empty. */
int inventory_refresh(struct inventory *inventory, int folder_fd, const struct policy *policy);
/* Call after changing a refreshed folder, so that the change is not taken for someone else's. */
void inventory_note_change(struct inventory *inventory, int folder_fd);

void inventory_add(struct inventory *inventory, struct window_stem stem, uint64_t bytes,
                   bool is_plain);
int inventory_delete_oldest(struct inventory *inventory, int folder_fd);

/* Each is NULL if no window is plain. The typical one has the middle byte of them all. */
struct stored_window *inventory_oldest_plain(struct inventory *inventory);
const struct stored_window *inventory_typical_plain(const struct inventory *inventory);
/* Notes that a plain window has shrunk by `saved` bytes, and will shrink no more. */
void inventory_settle(struct inventory *inventory, struct stored_window *window, uint64_t saved);

static inline size_t inventory_count(const struct inventory *inventory) {
    return inventory->windows.count - inventory->first;
}

/* NULL if there is none. */
static inline const struct stored_window *inventory_oldest(const struct inventory *inventory) {
    return inventory_count(inventory) ? &inventory->windows.items[inventory->first] : NULL;
}
