/* The explanation that the daemon leaves in each incident. */
#pragma once

/* What `stackctl explain --utc FOLDER` prints, which the caller frees; or NULL. It may block. */
char *incident_text(const char *folder);
