/* Starts and ends worker processes, which are this same program with one argument.
 *
 * A child closes the descriptors that it inherits, and closing a file of a FUSE mount waits for its
 * server. So workers are children of a thread whose table of descriptors is its own, and empty. */
#pragma once

#include <systemd/sd-event.h>

#include "util/error.h"
#include "worker/packet.h"

struct worker_process {
    int socket; /* keeps packets apart; the other end is WORKER_SOCKET */
    int pidfd;
};

#define NO_WORKER_PROCESS ((struct worker_process){.socket = -1, .pidfd = -1})

/* Call it before any file of a target is open. A failure shows when a worker is started. */
void spawner_prepare(void);

/* Safe on any thread. The worker must say nothing, and stay, until it has been spoken to. */
int worker_process_start(const char *argument, struct worker_process *process);

/* Says why a worker that has closed its socket did so. Waits briefly for it to exit. */
void worker_process_explain_end(const struct worker_process *process, uint64_t memory_limit,
                                struct error *error);

/* Kills it, if there is one. The loop reaps it later. */
void worker_process_end(struct worker_process *process, sd_event *loop);
/* Kills it and waits briefly to reap it, for when the loop will not run again. */
void worker_process_end_now(struct worker_process *process);
