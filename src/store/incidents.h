/* The incident folders of one target: TARGET/incidents/STEM-TRIGGER/. Every call may block.
 *
 * A folder is made, and taken apart, under a name that starts with a dot, so readers see it whole
 * or not at all. Files that others have put in one are never deleted. */
#pragma once

#include "store/policy.h"
#include "store/writer.h"

struct stored_incident {
    struct window_stem stem;
    char trigger[CONFIG_MAX_NAME + 1];
    uint64_t bytes;
};

/* A zeroed one is empty. */
struct incidents {
    VECTOR(struct stored_incident) stored; /* oldest first */
    uint64_t bytes;
    struct timespec changed; /* the ctime of incidents/ when it was last read */
};

struct incident_name {
    char text[sizeof(struct window_name) + CONFIG_MAX_NAME + sizeof(".-.tmp")];
};

struct incident_name incident_name_format(struct window_stem stem, const char *trigger);

void incidents_clear(struct incidents *incidents);

/* In each of these, `target_fd` is the target's folder. */

/* Reads incidents/ again if it has changed, and removes what a killed daemon left there. If `name`
 * is no target's, only incidents that say they were written under that name count. */
void incidents_refresh(struct incidents *incidents, int target_fd, const char *name,
                       const struct policy *policy);
int incidents_write(struct incidents *incidents, int target_fd, const struct window *window,
                    struct write_options options, struct written_window *written);
int incidents_delete_oldest(struct incidents *incidents, int target_fd);
