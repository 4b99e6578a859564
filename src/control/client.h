/* Asking the daemon over its control socket.
 *
 * A connection carries one request, a JSON object on one line such as {"command": "status"}, and
 * then one reply: an object, which has only "error" if the request failed. */
#pragma once

#include <jansson.h>
#include <stdint.h>

#include "util/error.h"

#define CONTROL_TIMEOUT (UINT64_C(60) * 1000000)

/* Takes `request`, and blocks for at most `timeout` without hearing from the daemon. Fails with
 * -EREMOTE if the daemon refused, and with -ENOTCONN if there is none. */
int control_call(const char *path, json_t *request, uint64_t timeout, json_t **reply,
                 struct error *error);

/* Reasons to stop waiting. A descriptor may be -1. */
struct control_cancel {
    int stop_fd; /* becomes readable */
    int peer_fd; /* a socket whose other end closes */
};

/* The same, but hangs up and gives -ECANCELED at either. That ends a recording in the daemon. */
int control_call_unless(struct control_cancel cancel, const char *path, json_t *request,
                        uint64_t timeout, json_t **reply, struct error *error);
