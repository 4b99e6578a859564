/* An index in the making. Each stage adds to it, and it can be written out after any of them. */
#pragma once

#include "symbols/functions.h"
#include "symbols/inlines.h"
#include "symbols/probes.h"

/* Set `object`, which stays the caller's, and zero the rest. */
struct index_draft {
    struct object *object;
    struct unwind_table unwind;
    struct names names;
    step_vector functions;
    struct inlines inlines;
    probe_site_vector probe_sites;
};

/* The stages, in order. On failure the draft stays usable. */
int index_draft_add_unwind_table(struct index_draft *draft);
void index_draft_add_names(struct index_draft *draft);
int index_draft_add_inlines(struct index_draft *draft);

/* Writes at the file's position. Fails with -EFBIG past INDEX_MAX_SIZE. */
int index_draft_write(const struct index_draft *draft, int fd, size_t *size);
void index_draft_clear(struct index_draft *draft);
