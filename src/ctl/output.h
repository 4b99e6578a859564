/* Where a command writes: standard output, or a file that is replaced only on success. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "util/error.h"

struct output {
    FILE *stream; /* has a descriptor, which a child process may write to */
    char *path;
    char *temporary_path;
};

/* `path` is NULL or "-" for standard output. Devices and pipes are written directly. A signal
 * that ends the process leaves nothing of a file, if only one output is open at a time. */
int output_open(struct output *output, const char *path, struct error *error);
/* Checks that everything was written, and puts the file in place. */
int output_commit(struct output *output, struct error *error);
/* For CLEANUP, on a zeroed or opened output. Leaves nothing of one that was not committed. */
void output_discard(struct output *output);

/* Whether `path`, which may be NULL, ends with `extension` (".svg") in any case. */
bool output_has_extension(const char *path, const char *extension);

/* Takes `document`, and writes it as every --json does. */
void output_json(FILE *stream, json_t *document);
