/* Names a JVM's frames, and remembers the names for when the code or the JVM is gone. */
#pragma once

#include "bpf/runtime/hotspot/layout.h"
#include "runtime/hotspot/jvm.h"
#include "runtime/names.h"

/* Past either, all is forgotten. */
#define METHODS_MAX_FRAMES 32768
#define METHODS_MAX_BYTES (4 << 20)

struct methods;

/* Borrows both. */
struct methods *methods_new(struct jvm *jvm, const struct hotspot_layout *layout);
void methods_free(struct methods *methods);

/* A frame gets no name if other code has taken its place. */
void methods_name(struct methods *methods, struct runtime_frame *frames, size_t count,
                  struct runtime_names *names);

/* Turns a class's internal name into one that is the same in every run, in place. */
void methods_tidy_class_name(char *name);
