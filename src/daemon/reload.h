/* Reloads, one at a time. Reading a config waits for a disk and for NSS, so it is done on the pool,
 * and the daemon goes on as before meanwhile. */
#pragma once

#include "config/config.h"
#include "control/server.h"
#include "util/timer.h"

struct daemon;

struct reload {
    bool under_way; /* as it is during start-up */
    bool wanted;
    control_request_list askers;  /* who wait for the next reload */
    control_request_list waiters; /* who wait for the one under way */
    struct timer patience;
};

void reload_init(struct daemon *daemon);
void reload_clear(struct reload *reload);

/* Reads the config again, once any reload under way is done. `asker` may be NULL. */
void reload_ask(struct daemon *daemon, struct control_request *asker);
/* Ends the one under way. `failure` is NULL for success. */
void reload_end(struct daemon *daemon, const char *failure);
