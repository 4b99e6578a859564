/* Which module each frame of a stack is in. A named frame does not say, so its name is looked up in
 * the binaries that the selection's windows list, unless another tool's file has placed it. */
#pragma once

#include "source/query.h"

#define MODULE_UNKNOWN "[unknown module]"

struct frame_modules;

/* Reads the binaries that this host has. `query` says where else to look, and must outlive it. */
int frame_modules_new(const struct selection *selection, const struct query *query,
                      struct frame_modules **modules, struct error *error);
void frame_modules_free(struct frame_modules *modules);

/* Adds a name to `found` for each frame of `stack` that is code. The stack is without its process
 * and thread frames; `process` may be NULL. The names last until the next call. */
void frame_modules_find(struct frame_modules *modules, const struct profile *profile,
                        struct profile_stack stack, const char *process, text_list *found);
