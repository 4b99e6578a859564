/* Which of one target's files have been dealt with, kept in a file with one name on each line.
 *
 * A list, not the time of the last window: after the clock is set back, new windows sort before old
 * ones. The name of a window's metadata stands for the whole window. */
#pragma once

#include "source/directory.h"

struct ledger;

/* `directory_fd` must outlive the ledger. */
int ledger_open(int directory_fd, const char *target, struct ledger **ledger);
void ledger_free(struct ledger *ledger);

bool ledger_has(const struct ledger *ledger, struct window_file file);
/* On failure the entry is still kept in memory. */
int ledger_add(struct ledger *ledger, struct window_file file);
/* Forgets the windows that `folder` no longer has, once there are many. */
int ledger_trim(struct ledger *ledger, const struct directory *folder);
