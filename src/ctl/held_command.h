/* A command that has been forked but does not run until it is let go, so that none of it is missed.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct held_command {
    pid_t pid;
    int gate_fd;
    bool is_static; /* it has no dynamic loader, so LD_PRELOAD means nothing to it */
};

/* Call before any thread is started. Prints why it failed, and returns an exit code. */
int held_command_start(struct held_command *command, char **arguments);
void held_command_release(struct held_command *command);
/* One that was never let go exits without running. Returns the status as a shell would. */
int held_command_wait(struct held_command *command);
