/* From a question about stored profiles to the stacks that answer it.
 *
 * Nothing here prints or keeps state, so queries may run on several threads at once. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "profile/profile.h"
#include "profile/unit.h"
#include "util/error.h"
#include "util/vector.h"

/* Microseconds since 1970, from `since` up to but not including `until`. 0 leaves an end open. */
struct time_range {
    uint64_t since;
    uint64_t until;
};

/* A vector owns its array, and never these strings. */
typedef VECTOR(const char *) text_list;

/* Both functions may be NULL. */
struct query_observer {
    void (*warn)(void *data, const char *message);
    /* Called after each window or file. Returning false cancels the query. */
    bool (*progress)(void *data, size_t done, size_t count);
    void *data;
};

struct query_input {
    text_list sources; /* target names, directories, files, or "-" */
    struct time_range range;
};

/* Zero is the default for each field. */
struct query {
    const char *output_dir; /* where targets are; NULL makes every source a path */
    struct query_input input;
    const char *type; /* "cpu", "wall"...; by default cpu, or the one type that a file holds */

    text_list processes; /* globs */
    text_list threads;
    bool group_threads;
    bool no_threads;
    text_list focus; /* extended regular expressions */
    text_list ignore;

    struct query_input base; /* compared if it has a source or a range */
    bool normalize;

    text_list debug_dirs;
    const char *binary;

    bool utc; /* for times in descriptions and errors */
    struct query_observer observer;
};

struct selection {
    struct profile *profile; /* has stacks, and none is empty or weighs 0 */
    struct profile *base;    /* or NULL. Already scaled; it numbers its frames by itself. */

    const char *type; /* "cpu", "offcpu", "wall"..., or NULL if the input does not say */
    struct unit unit;
    /* Whether stacks begin with these frames, in this order. Those that start [lost] never do. */
    bool has_process_frame;
    bool has_thread_frame;

    struct time_range found; /* zero if the input has no times */
    size_t window_count;

    /* Printable, but not escaped for any markup. */
    char *title;            /* "mysql: on-CPU time" */
    char *description;      /* "2026-12-25 14:00:00 to 14:05:00 CET, 5 windows, thread io*" */
    char *base_description; /* the same for `base`, with how it was scaled; or NULL */
};

/* Fails with -EINVAL for a bad query, -ENOENT for a missing source, -ENODATA if nothing is
 * selected, -EBADMSG for unreadable input and -ECANCELED if the observer says so. */
int query_run(const struct query *query, struct selection **selection, struct error *error);
void query_clear(struct query *query);

void selection_free(struct selection *selection);
DEFINE_CLEANUP(struct selection, selection_free)
