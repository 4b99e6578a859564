/* The explanation that the daemon leaves in each incident. */
#pragma once

#include <stdbool.h>

/* What `stackctl explain --utc FOLDER` prints, which the caller frees; or NULL. It may block.
 * A deadlock comes first, since one that is older than the windows is no change in them. */
char *incident_text(const char *folder, bool has_deadlock);
