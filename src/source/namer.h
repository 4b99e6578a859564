/* Finds the symbols for addresses that were recorded without a name. Each file is read once. */
#pragma once

#include "source/dataset.h"
#include "source/query.h"
#include "symbols/symbolizer.h"

struct namer;

/* `binary` may be NULL. Fails if it, or one of the directories, cannot be read. `observer` hears
 * why a module has no names, and must outlive the namer. */
int namer_new(const text_list *debug_dirs, const char *binary, const struct observer *observer,
              struct namer **namer, struct error *error);
void namer_free(struct namer *namer);
DEFINE_CLEANUP(struct namer, namer_free)

/* The symbols of the binary given to namer_new, or NULL. */
struct symbolizer *namer_binary(struct namer *namer);
/* The symbols of the module at `path`, which may be only its name; or NULL. With a `build_id`,
 * which may be empty, no other build will do. */
struct symbolizer *namer_module(struct namer *namer, const char *path, const char *build_id);

/* Names the frames MODULE+0xADDRESS, MODULE@0xOFFSET and 0xADDRESS. `modules` maps a module's name
 * to its entry in a window's metadata, and may be NULL. */
void namer_name_frames(struct namer *namer, struct dataset *dataset, const json_t *modules);
/* Warns if there were such frames, and none got a name. */
void namer_report(const struct namer *namer);
