/* One target's selectors, ready to be tried on processes. */
#pragma once

#include "process/facts.h"

struct matcher;

/* `selectors` must outlive the matcher. A `pid` means the process that has it now. */
struct matcher *matcher_new(const struct selectors *selectors);
void matcher_free(struct matcher *matcher);

bool matcher_matches(const struct matcher *matcher, const struct process_facts *facts);
/* False if the PID and name alone rule a process out, which saves reading the rest. */
bool matcher_may_match(const struct matcher *matcher, pid_t pid, const char *comm);

/* The optional facts that it looks at. */
unsigned matcher_facts(const struct matcher *matcher);
/* Whether a match still holds when the process runs another program. */
bool matcher_survives_exec(const struct matcher *matcher);
/* Whether a process can come to match with no word from the kernel, as by setuid. */
bool matcher_changes_silently(const struct matcher *matcher);

/* What the pidfile with this index among the selectors says; a `pid` of 0 for nothing. Returns the
 * PID that it said before. */
pid_t matcher_set_pidfile(struct matcher *matcher, size_t index, pid_t pid, time_t modified);
/* This process, or none for 0, is the target's already. A pidfile that names it is then not stale,
 * however old a step of the clock makes it look. */
void matcher_vouch_for(struct matcher *matcher, pid_t pid);
