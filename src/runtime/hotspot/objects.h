/* Reads Java objects. A collector may move them at any moment, so results need checking. */
#pragma once

#include "runtime/hotspot/jvm.h"

#define OBJECTS_MAX_STRING 256 /* characters */

struct objects {
    const struct jvm *jvm;
    bool narrow;  /* references are compressed */
    bool shifted; /* references are as generational ZGC keeps them */
    uint64_t narrow_base;
    uint64_t narrow_shift;
    uint64_t array_length;
    uint64_t array_bytes;
    uint64_t string_value;
    uint64_t string_coder;
};

/* Fails if strings cannot be read. */
bool objects_init(struct objects *objects, const struct jvm *jvm);

/* The offset of a field of one of the JVM's well-known classes, such as "Thread", or 0. */
uint64_t objects_find_field(const struct jvm *jvm, const char *klass, const char *field);

/* What the OopHandle at `address`, or the field there, refers to. */
uint64_t objects_from_handle(const struct objects *objects, uint64_t address);
uint64_t objects_from_field(const struct objects *objects, uint64_t address);

/* Returns a String as UTF-8, cut to OBJECTS_MAX_STRING, or NULL. */
char *objects_string(const struct objects *objects, uint64_t string);
