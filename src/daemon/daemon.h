/* The service: a profiler whose windows go to the store, with signals, reloads and commands. */
#pragma once

#include "control/server.h"
#include "daemon/tally.h"
#include "profiler/profiler.h"
#include "store/store.h"
#include "trigger/triggers.h"
#include "util/timer.h"

typedef VECTOR(struct control_request *) request_list;

struct daemon {
    const char *config_path;
    struct config *config;
    struct config *next_config; /* while it is being applied */
    uint64_t started;           /* on the wall clock */

    sd_event *loop;
    struct pool *pool;
    struct store *store;
    struct profiler *profiler;
    struct triggers *triggers;
    struct control_server *control;
    struct tallies tallies;
    char *status_line; /* the last that systemd was sent */

    bool configuring;
    bool reload_wanted;
    request_list reload_askers;  /* who wait for the next reload */
    request_list reload_waiters; /* who wait for the one under way */
    bool stopping;
    struct timer stop_timer;
};

/* Takes `config`, which was read from `config_path`. Returns the exit code. */
int daemon_run(const char *config_path, struct config *config);

/* Reads the config again, once any reload under way is done. `asker` may be NULL. */
void daemon_reload(struct daemon *daemon, struct control_request *asker);

extern const struct control_command daemon_commands[];
