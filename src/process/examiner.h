/* Reads the facts of processes off the event loop, each in a job of its own, so that one that is
 * stuck holds up no other. */
#pragma once

#include "process/facts.h"
#include "util/pool.h"

struct examiner;

struct examiner_listener {
    /* `facts` is NULL if the process is gone. They were read after `asked_at`. */
    void (*examined)(void *data, pid_t pid, const struct process_facts *facts, uint64_t asked_at);
    /* One process of a listing. */
    void (*listed)(void *data, pid_t pid);
    void *data;
};

struct examiner *examiner_new(sd_event *loop, struct pool *pool,
                              const struct examiner_listener *listener);
/* Free the pool first. */
void examiner_free(struct examiner *examiner);

void examiner_want_facts(struct examiner *examiner, unsigned facts);

void examiner_examine(struct examiner *examiner, pid_t pid);
/* If the process is being examined, throws the result away and starts over. */
void examiner_outdate(struct examiner *examiner, pid_t pid);
/* Lists the process twice more in its first seconds, which is when servers change user and title.
 */
void examiner_watch_young(struct examiner *examiner, pid_t pid);
/* Lists the children of `parent`, or every process for 0. */
void examiner_list(struct examiner *examiner, pid_t parent);

/* Whether nothing is under way, apart from jobs that seem stuck. */
bool examiner_is_idle(const struct examiner *examiner);
