/* Puts names and source lines to the addresses in text: sanitizer reports, tcmalloc's large
 * allocations, glibc's backtraces, and addresses on their own. */
#pragma once

#include "source/namer.h"

/* An executable line of /proc/PID/maps. */
struct code_mapping {
    uint64_t start;
    uint64_t end;
    uint64_t file_offset;
    char *path;
};

struct annotator {
    struct namer *namer; /* not owned; the caller zeroes the rest */
    VECTOR(struct code_mapping) mappings;
    size_t named;
    size_t unnamed;
};

/* With these, addresses are those of that process, not of the namer's binary. */
int annotator_load_maps(struct annotator *annotator, const char *path, struct error *error);
void annotator_clear(struct annotator *annotator);

/* Writes `line`, which includes its ending if it has one. What is not understood passes through. */
void annotator_write_line(struct annotator *annotator, const char *line, FILE *stream);
