/* What the readers of the JVM's thread dumps share: which threads count, by their states. */
#pragma once

#include "formats/import.h"
#include "formats/named_stack.h"

enum java_state {
    JAVA_IDLE, /* not started, ended, or no Java thread */
    JAVA_RUNNING,
    JAVA_WAITING,
    JAVA_UNSTATED, /* the dump has no states */
    JAVA_STATE_COUNT,
};

struct java_threads {
    struct import *import;
    size_t counts[JAVA_STATE_COUNT];

    /* The thread that is being read. */
    char *name; /* NULL between threads */
    enum java_state state;
    struct named_stack stack;
};

void java_threads_clear(struct java_threads *threads);

/* From a name of Thread.State, which `text` starts with. */
enum java_state java_state_of(const char *text);

/* Ends the thread before. */
void java_threads_begin(struct java_threads *threads, struct span name, enum java_state state);
/* Adds a caller. Returns whether `element` is a line of a stack trace. */
bool java_threads_push(struct java_threads *threads, const char *element);
void java_threads_end(struct java_threads *threads);

/* Ends the last thread, and says what the import holds. Fails if no thread counts. */
int java_threads_finish(struct java_threads *threads, struct error *error);
