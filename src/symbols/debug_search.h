/* Looks for debug files in the usual places. Blocks, but parses nothing, so the daemon can do it.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "symbols/debug_link.h"

#define DEBUG_ANY_OWNER ((uid_t)-1)

struct debug_search {
    int root_fd;             /* the target's root, which no symlink can leave; -1 for our own */
    const char *binary_path; /* inside that root; may be NULL */
    uid_t owner;             /* files must belong to this user or to root */
    const char *const *dirs; /* trusted directories to try first; NULL, or ends with NULL */
};

/* `link` may come from anyone. Finds only regular files that start like ELF. */
void debug_search_run(const struct debug_search *search, const struct debug_link *link,
                      struct debug_candidates *found);

bool build_id_is_valid(const char *text);
