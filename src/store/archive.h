/* The output directory and the windows in it. Every call may block; one thread at a time. */
#pragma once

#include "store/evictions.h"
#include "store/inventory.h"
#include "store/policy.h"
#include "store/writer.h"

struct archive {
    struct policy policy;
    int fd; /* holds the lock; -1 while the directory cannot be had */
    VECTOR(struct inventory *) folders;
    uint64_t last_full_scan; /* on the monotonic clock */
    bool scan_all;
    bool replaced; /* the directory was found deleted or moved; the owner resets this */
    bool group_refused;
    struct evictions evictions; /* the owner logs these; any left are logged at the end */

    struct window_compression *compression; /* of the window that is under way, or NULL */
    uint64_t rest_until;                    /* from compressing; on the monotonic clock */
};

/* Opens nothing yet. */
struct archive *archive_new(const struct policy *policy);
void archive_free(struct archive *archive);
DEFINE_CLEANUP(struct archive, archive_free)

void archive_set_policy(struct archive *archive, const struct policy *policy);

/* Makes sure that we hold whatever directory is at the path now. -EBUSY if another daemon does. */
int archive_open(struct archive *archive, struct error *error);

/* These need an open archive. */

/* Brings the inventories up to date with what others have done. */
void archive_refresh(struct archive *archive);
int archive_write(struct archive *archive, const struct window *window, bool compress,
                  struct error *error);

/* NULL if there is no such folder. */
struct inventory *archive_find(const struct archive *archive, const char *name);
